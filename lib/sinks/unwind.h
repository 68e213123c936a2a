#pragma once

/* If the `unwind` sink is on, tells any unwinder that was loaded since the last call of all live
 * code. Call it without the lock. */
void jbi_unwind_sink_catch_up(void);
