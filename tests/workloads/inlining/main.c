#include "mix.h"

int main(int count, char **arguments)
{
    unsigned long hash = 0;
    for (int i = 0; i < count; i++)
        hash = mix(hash, churn(20000000) + (unsigned char)arguments[i][0]);
    return hash == 1;
}
