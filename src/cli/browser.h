/* Showing a page in the user's browser. */
#pragma once

#include "base/error.h"

/* Where to write the page for the file `input`: in a temporary directory that only this user can
 * enter. The same input gives the same path, so that pages do not pile up. The caller frees it. */
struct error *browser_choose_path(const char *input, char **path);

/* Says where the page is, and opens it if there is a browser. */
void browser_open(const char *path);
