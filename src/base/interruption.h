/* Tidying up when Ctrl-C, a hang-up or SIGTERM ends the command. */
#pragma once

/* From now on, such a signal calls `tidy` and then ends the command as it would have. One that is
 * ignored stays so. `tidy` runs in the handler, and is called once however often it is given. */
void tidy_up_if_interrupted(void (*tidy)(void));

/* For a sudden end of another kind. */
void tidy_up_now(void);

/* Between these two, such a signal waits. */
void interruptions_hold(void);
void interruptions_release(void);
