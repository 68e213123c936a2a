extern "C" void throw_and_catch(void)
{
    try {
        throw 1;
    } catch (int) {
    }
}
