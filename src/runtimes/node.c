/* Node.js. */
#include "runtimes/row.h"
#include "runtimes/v8_names.h"

const struct runtime node_runtime = {
    .name = "Node",
    .binaries = BINARIES("node", "nodejs", "libnode.so*"),
    .parse_name = v8_parse_name,
    .how_to_get_names = "start it with --perf-prof --interpreted-frames-native-stack",
};
