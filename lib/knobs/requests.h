/* Serving the control page's queue. */
#pragma once

#include <stdint.h>

/* NULL while there is no page. */
const uint32_t *jbi_requests_word(void);

int jbi_requests_serve(void);
int jbi_requests_wait(uint64_t timeout_ns);

/* In a forked child, which gets a page of its own. */
void jbi_requests_disinherit(void);
