/* The entry points of crash traces. */
#pragma once

#include <jitbeacon/jitbeacon.h>

/* Without a context, the trace starts with the frame that `return_address` is in. */
int jbi_backtrace(const void *context, const void *return_address, struct jb_frame *frames,
                  size_t frame_capacity, char *text, size_t text_capacity);

int jbi_backtrace_print(int fd, const struct jb_frame *frames, size_t frame_count);

/* For the lock's holder. */
int jbi_crash_handler_install(int fd);

int jbi_crash_thread_prepare(void);

/* From then on, jbi_crash_adopt_thread prepares its caller, once. */
void jbi_crash_start_adopting(void);
void jbi_crash_adopt_thread(void);
