/* Answers /debug/pprof/profile as Go's net/http/pprof does, from a recording that goes on. */
#pragma once

#include "cli/serve/listener.h"
#include "record/record.h"

struct server;

/* Takes the port at once, and sets up `recording` so that serving starts when that does. */
struct error *server_open(const struct listen_address *address, struct record_options *recording,
                          struct server **result);

/* After the recording. Gives the last answers a few seconds to go out. */
void server_close(struct server *server);
