/* The file that $JITBEACON_SUMMARY asks for, written at exit. See docs/steering.md. */
#pragma once

/* Reads the variable, since the host may change its environment later. */
void jbi_summary_start(void);
