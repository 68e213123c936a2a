/* How other threads ask a recording for a profile of its next few seconds. */
#pragma once

#include "base/error.h"

struct orders;

struct orders *orders_new(void);
void orders_free(struct orders *orders);

enum order_outcome { ORDER_FILLED, ORDER_CANCELLED, ORDER_TOO_LATE, ORDER_FAILED };

/* Returns when a .jbp of that duration, or of what was left of the recording, is in the file `fd`.
 * If the peer of the socket `client_fd` goes away first, the order is cancelled. */
enum order_outcome orders_place(struct orders *orders, uint64_t duration_ns, int fd, int client_fd);

/* The rest is for the recorder, which owns the descriptors of an order that it has taken. */
struct order {
    uint64_t duration_ns;
    int fd, answer_fd;
};

bool orders_take(struct orders *orders, struct order *order);

/* No more can be placed or taken. */
void orders_close(struct orders *orders);

bool order_was_cancelled(const struct order *order);

/* Closes its descriptors. */
void order_answer(const struct order *order, enum order_outcome outcome);
