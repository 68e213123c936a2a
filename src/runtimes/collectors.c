#include "runtimes/collectors.h"

#include "base/memory.h"
#include "base/span.h"

/* How the names start. Allocation and write barriers are the program's own time. */
static const char *const entries[] = {
    /* V8 */
    "v8::internal::Heap::CollectGarbage",
    "v8::internal::Heap::PerformGarbageCollection",
    "v8::internal::ScavengerCollector::",
    "v8::internal::MarkCompactCollector::CollectGarbage",
    "v8::internal::ConcurrentMarking::Run",
    "v8::internal::IncrementalMarking::Step",
    "v8::internal::Sweeper::",
    "v8::internal::PageEvacuationJob::",
    "v8::internal::PointersUpdatingJob::",
    /* HotSpot, whose gangs of workers serve its collectors */
    "ConcurrentGCThread::run",
    "GangWorker::loop",
    "WorkerThread::run",
    "VM_G1",
    "VM_GenCollect",
    "VM_ParallelGC",
    "VM_SerialCollect",
    /* .NET */
    "WKS::GCHeap::GarbageCollect",
    "WKS::gc_heap::bgc_thread_function",
    "SVR::gc_heap::gc_thread_function",
    "SVR::gc_heap::bgc_thread_function",
    /* CPython and PyPy */
    "gc_collect_",
    "_PyGC_Collect",
    "pypy_g_IncrementalMiniMarkGC__minor_collection",
    "pypy_g_IncrementalMiniMarkGC_major_collection",
    /* Ruby */
    "gc_start",
    "gc_continue",
    "gc_marks",
    "gc_sweep",
    /* Julia, LuaJIT, MoarVM, PHP, Erlang, SBCL, and Boehm's in Guile */
    "ijl_gc_collect",
    "lj_gc_step",
    "lj_gc_fullgc",
    "MVM_gc_enter_from_",
    "zend_gc_collect_cycles",
    "erts_garbage_collect",
    "collect_garbage",
    "GC_try_to_collect",
    "GC_mark_thread",
};

bool function_collects_garbage(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (*name == *entries[i] && starts_with(name, entries[i]))
            return true;
    }
    return false;
}
