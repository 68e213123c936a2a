/* How an adapter tells the recorder why its runtime's code will have no names: it writes one line
 * to $JITBEACON_RECORDER/excuse-PID. The summary prints it as "PROGRAM lacks names: LINE", if
 * that process was sampled. An adapter in another language writes the same file. */
#pragma once

/* Does nothing unless a recorder is there. */
__attribute__((format(printf, 1, 2))) void adapter_excuse(const char *format, ...);
