#include "cli/serve/listener.h"

#include "base/span.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_HOST "127.0.0.1"

DEFINE_AUTO(struct addrinfo *, freeaddrinfo)

/* Copies the host of "HOST", "HOST:..." or "[HOST]...", and returns what follows; or NULL. */
static const char *read_host(const char *text, struct listen_address *address)
{
    bool has_brackets = *text == '[';
    const char *host = text + has_brackets;
    size_t length = strcspn(host, has_brackets ? "]" : ":");
    if (length >= sizeof address->host || (has_brackets && !host[length]))
        return NULL;
    snprintf(address->host, sizeof address->host, "%.*s", (int)length, host);
    return host + length + has_brackets;
}

struct error *value_listen_address(const struct option_spec *option, const char *text)
{
    struct listen_address *address = option->target;
    *address = (struct listen_address){.is_given = true};
    const char *port = text;
    if (strchr(text, ':')) {
        const char *rest = read_host(text, address);
        port = rest && *rest == ':' ? rest + 1 : "";
    }
    unsigned long number = strtoul(port, NULL, 10);
    if (!*port || port[strspn(port, "0123456789")] || number > UINT16_MAX)
        return error_new("expected a port up to 65535, as in 6060, 0.0.0.0:6060 or [::1]:6060");
    address->port = (uint16_t)number;
    return NULL;
}

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
               IN_LOOPBACKNET;
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(six) ||
           (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[12] == IN_LOOPBACKNET);
}

static char *authority_of(const char *host, const char *port)
{
    return xformat(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

/* Returns 0 or an errno value. */
static int listen_on(const struct addrinfo *place, struct listener *listener)
{
    AUTO(close) int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, place->ai_addr, place->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &size) < 0)
        return errno;
    if (getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV))
        return EADDRNOTAVAIL;
    *listener = (struct listener){fd, is_loopback(place->ai_addr), authority_of(host, port)};
    fd = -1;
    return 0;
}

struct error *listener_open(const struct listen_address *address, struct listener *listener)
{
    /* Clients try both addresses of localhost, and not every machine has IPv6. */
    const char *host = *address->host && strcasecmp(address->host, "localhost") != 0 ? address->host
                                                                                     : DEFAULT_HOST;
    AUTO(free) char *port = xformat("%u", address->port);
    AUTO(free) char *authority = authority_of(host, port);
    AUTO(freeaddrinfo) struct addrinfo *places = NULL;
    int failure = getaddrinfo(
        host, port, &(struct addrinfo){.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM},
        &places);
    if (failure)
        return error_suggest(error_new("cannot listen on %s: %s", authority, gai_strerror(failure)),
                             "give an address of this machine, or only a port");
    int os_errno = EADDRNOTAVAIL;
    for (const struct addrinfo *place = places; place && os_errno && os_errno != EADDRINUSE;
         place = place->ai_next)
        os_errno = listen_on(place, listener);
    if (!os_errno)
        return NULL;
    return error_suggest(error_os(os_errno, "cannot listen on %s", authority),
                         os_errno == EADDRINUSE || os_errno == EACCES
                             ? "choose another port, or 0 for any free one"
                             : "give an address of this machine, or only a port");
}

bool listener_is_local_name(const struct listen_address *address, const char *host_header)
{
    struct listen_address asked;
    struct in6_addr number;
    return read_host(host_header, &asked) && (strcasecmp(asked.host, "localhost") == 0 ||
                                              strcasecmp(asked.host, address->host) == 0 ||
                                              inet_pton(AF_INET, asked.host, &number) == 1 ||
                                              inet_pton(AF_INET6, asked.host, &number) == 1);
}
