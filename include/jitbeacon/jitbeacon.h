/* libjitbeacon: the part of jitbeacon that runs inside a JIT's process. */
#ifndef JITBEACON_JITBEACON_H
#define JITBEACON_JITBEACON_H

#if defined(__GNUC__)
#define JB_API __attribute__((visibility("default")))
#else
#define JB_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version as "MAJOR.MINOR.PATCH", in static storage. */
JB_API const char *jb_version(void);

#ifdef __cplusplus
}
#endif

#endif
