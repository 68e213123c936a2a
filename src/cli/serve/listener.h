/* The socket that --serve listens on. */
#pragma once

#include "cli/options.h"

struct listen_address {
    char host[256]; /* Without brackets; "" if none was given. */
    uint16_t port;
    bool is_given;
};

/* A struct listen_address, from PORT, HOST:PORT or [IPV6]:PORT. */
struct error *value_listen_address(const struct option_spec *option, const char *text);

struct listener {
    int fd;
    bool is_loopback;
    char *authority; /* As in a URL, with the port that it got. The caller frees it. */
};

struct error *listener_open(const struct listen_address *address, struct listener *listener);

/* Whether a Host header can be meant for this machine. A web page that has made its own name point
 * to the loopback address sends that name. */
bool listener_is_local_name(const struct listen_address *address, const char *host_header);
