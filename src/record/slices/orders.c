#include "record/slices/orders.h"

#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

struct orders {
    pthread_mutex_t lock;
    VEC(struct order) waiting;
    bool is_closed;
};

struct orders *orders_new(void)
{
    struct orders *orders = xcalloc(1, sizeof *orders);
    pthread_mutex_init(&orders->lock, NULL);
    return orders;
}

void orders_free(struct orders *orders)
{
    pthread_mutex_destroy(&orders->lock);
    VEC_FREE(orders->waiting);
    free(orders);
}

enum order_outcome orders_place(struct orders *orders, uint64_t duration_ns, int fd, int client_fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return ORDER_FAILED;
    AUTO(close) int answer_fd = ends[0];
    struct order order = {duration_ns, fcntl(fd, F_DUPFD_CLOEXEC, 0), ends[1]};
    pthread_mutex_lock(&orders->lock);
    if (order.fd < 0 || orders->is_closed)
        order_answer(&order, order.fd < 0 ? ORDER_FAILED : ORDER_TOO_LATE);
    else
        VEC_PUSH(orders->waiting, order);
    pthread_mutex_unlock(&orders->lock);

    struct pollfd watched[] = {{.fd = answer_fd, .events = POLLIN},
                               {.fd = client_fd, .events = POLLRDHUP}};
    TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
    uint8_t outcome;
    return recv(answer_fd, &outcome, 1, MSG_DONTWAIT) == 1 ? outcome : ORDER_CANCELLED;
}

bool orders_take(struct orders *orders, struct order *order)
{
    pthread_mutex_lock(&orders->lock);
    bool has_one = orders->waiting.count;
    if (has_one)
        *order = orders->waiting.items[--orders->waiting.count];
    pthread_mutex_unlock(&orders->lock);
    return has_one;
}

void orders_close(struct orders *orders)
{
    pthread_mutex_lock(&orders->lock);
    orders->is_closed = true;
    VEC_FOR (order, orders->waiting)
        order_answer(order, ORDER_TOO_LATE);
    orders->waiting.count = 0;
    pthread_mutex_unlock(&orders->lock);
}

bool order_was_cancelled(const struct order *order)
{
    return poll(&(struct pollfd){.fd = order->answer_fd, .events = POLLIN}, 1, 0) > 0;
}

void order_answer(const struct order *order, enum order_outcome outcome)
{
    auto_close(&order->fd);
    send(order->answer_fd, &(uint8_t){(uint8_t)outcome}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(order->answer_fd);
}
