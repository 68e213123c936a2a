#include "report/finding_words.h"
#include "report/view/page.h"

void view_write_findings(const struct view_source *source, struct view_section *section)
{
    AUTO(vec) finding_list findings = findings_of(source->compiles);
    if (!findings.count)
        return;
    struct view_column *titles = view_column(section, "findings.title");
    struct view_column *evidences = view_column(section, "findings.evidence");
    VEC_FOR (finding, findings) {
        AUTO(free) char *title = finding_title(source->profile, finding);
        AUTO(free) char *evidence = finding_evidence(source->compiles, finding);
        view_add_text(titles, title);
        view_add_text(evidences, evidence);
    }
    VIEW_COLUMN(section, "findings.func", id, finding, findings, finding->function);
    VIEW_COLUMN(section, "findings.advice", text, finding, findings, finding->advice);
}
