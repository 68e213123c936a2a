#include <jitbeacon/jitbeacon.h>

const char *jb_version(void)
{
    return JBI_VERSION;
}
