/* Stands in for thrower.cpp where there is no C++ compiler. */
#include <setjmp.h>

void throw_and_catch(void)
{
    jmp_buf caught;
    if (!setjmp(caught))
        longjmp(caught, 1);
}
