/* Gives a profile the lines and inlined calls of its native frames, and the bytes of its hottest
 * native functions. It runs when the program has ended or been let go, so it never slows that. */
#pragma once

#include "record/session.h"

/* Closes the binaries' files, so that only one's debug information is in memory at a time. */
void native_sources_report(struct session *session);
