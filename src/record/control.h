/* The client's side of a process's control page. Nothing in the page is trusted. */
#pragma once

#include "lib/knobs/page_format.h"
#include "model/steering.h"
#include "record/running.h"

struct control {
    struct running_process process;
    int fd;
    struct jbi_control_page *page;
    struct steering_state state; /* As it was when the page was opened. */
};

/* The caller closes `control` after an error too. */
struct error *control_open(int pid, struct control *control);
void control_close(struct control *control);

/* Sends the changes in order, waits for them until the time is up, and sets their outcomes. */
void control_change(struct control *control, change_list *changes, uint64_t timeout_ns);
