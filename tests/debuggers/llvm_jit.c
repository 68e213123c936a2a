/* Another JIT for host.c: LLVM's own. Its C interface is declared here, to spare us its headers. */
#include <stdint.h>
#include <stdlib.h>

void initialize_info(void) __asm__("LLVMInitializeX86TargetInfo");
void initialize_target(void) __asm__("LLVMInitializeX86Target");
void initialize_machine_code(void) __asm__("LLVMInitializeX86TargetMC");
void initialize_printer(void) __asm__("LLVMInitializeX86AsmPrinter");
void *context_new(void) __asm__("LLVMContextCreate");
void *buffer_new(const char *text, size_t size,
                 const char *name) __asm__("LLVMCreateMemoryBufferWithMemoryRangeCopy");
int parse(void *context, void *buffer, void **module, char **error) __asm__("LLVMParseIRInContext");
int engine_new(void **engine, void *module, void *options, size_t options_size,
               char **error) __asm__("LLVMCreateMCJITCompilerForModule");
uint64_t address_of(void *engine, const char *name) __asm__("LLVMGetFunctionAddress");

void run_other_jit(void (*function)(void));

void run_other_jit(void (*function)(void))
{
    static const char source[] = "define void @foreign(ptr %f) { call void %f() ret void }";
    initialize_info();
    initialize_target();
    initialize_machine_code();
    initialize_printer();
    void *module, *engine;
    char *error;
    if (parse(context_new(), buffer_new(source, sizeof source - 1, ""), &module, &error) ||
        engine_new(&engine, module, NULL, 0, &error))
        abort();
    ((void (*)(void (*)(void)))(uintptr_t)address_of(engine, "foreign"))(function);
}
