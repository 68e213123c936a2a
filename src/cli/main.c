#include <jitbeacon/jitbeacon.h>
#include <stdio.h>

int main(void)
{
    printf("jitbeacon %s\n", jb_version());
    return 0;
}
