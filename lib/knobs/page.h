/* The library's side of the control page. It only ever writes `shown`, from what it keeps itself.
 * All of this is for the lock's holder, and does nothing while there is no page. */
#pragma once

#include "lib/knobs/page_format.h"

/* NULL until it is made. Its address never changes. */
extern struct jbi_control_page *jbi_page;

/* Counts the pages that have been at that address. */
extern uint32_t jbi_page_generation;

/* Set it when a sink or tracing goes on or off. They are shown as the lock is released. */
extern bool jbi_page_has_stale_switches;

/* Makes the page, or makes it anew if the host has closed its descriptor. If it cannot be shared it
 * is private, so only a lack of memory fails this. */
int jbi_page_open(void);

/* In a forked child. */
void jbi_page_disinherit(void);

void jbi_page_show_knob(uint32_t index);
void jbi_page_show_rules(void);
void jbi_page_show_switches(void);
