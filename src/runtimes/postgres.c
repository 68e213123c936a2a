/* PostgreSQL. */
#include "runtimes/row.h"

const struct runtime postgres_runtime = {
    .name = "PostgreSQL",
    .command = "postgres",
    .binaries = LIST("postgres", "postmaster"),
};
