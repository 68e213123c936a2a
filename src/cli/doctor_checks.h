/* What doctor looks at. A new check is one function and one row in doctor_checks.c. */
#pragma once

#include "base/vec.h"

/* A problem stops recording; a warning makes profiles poorer. */
enum verdict { VERDICT_OK, VERDICT_INFO, VERDICT_WARNING, VERDICT_PROBLEM };

struct finding {
    const char *check, *title;
    enum verdict verdict;
    char *value;
    char *detail, *fix; /* May be NULL. */
};

typedef VEC(struct finding) finding_list;

finding_list doctor_checks_run(void);
void findings_free(finding_list *findings);
