/* Which binaries' native frames get their lines and inlined calls. */
#pragma once

enum debug_info_choice { DEBUG_INFO_AUTO, DEBUG_INFO_ALL, DEBUG_INFO_NONE };
