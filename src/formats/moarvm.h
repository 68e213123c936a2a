/* The SQL that `raku --profile=FILE.sql` writes. Its kin (HTML, JSON, a database) are recognised
 * too, but only to say how to get the SQL. */
#pragma once

#include "formats/source.h"

extern const struct source_format moarvm_format;
