#include "cli/options.h"

#include "base/text.h"
#include "cli/spelling.h"

#include <getopt.h>

/* What getopt_long returns for an operand, and for the first option with no letter. */
enum { OPERAND = 1, FIRST_LONG_CODE = 256 };

struct getopt_tables {
    text_buffer letters;
    VEC(struct option) names;
};

static void getopt_tables_free(struct getopt_tables *tables)
{
    VEC_FREE(tables->letters);
    VEC_FREE(tables->names);
}

static int code_of(const struct option_spec *options, const struct option_spec *option)
{
    return option->letter ? option->letter : FIRST_LONG_CODE + (int)(option - options);
}

static const struct option_spec *option_of(const struct option_spec *options, int code)
{
    for (const struct option_spec *option = options; option->name; option++) {
        if (code_of(options, option) == code)
            return option;
    }
    return NULL;
}

static struct getopt_tables tables_of(const struct option_spec *options, bool stops_at_operand)
{
    struct getopt_tables tables = {0};
    text_append(&tables.letters, span_of(stops_at_operand ? "+:h" : "-:h"));
    VEC_PUSH(tables.names, (struct option){"help", no_argument, NULL, 'h'});
    for (const struct option_spec *option = options; option->name; option++) {
        int takes = option->value_name      ? required_argument
                    : option->ignores_value ? optional_argument
                                            : no_argument;
        VEC_PUSH(tables.names,
                 (struct option){option->name, takes, NULL, code_of(options, option)});
        if (option->letter)
            text_append(&tables.letters,
                        (struct span){(char[]){option->letter, ':'}, option->value_name ? 2 : 1});
    }
    VEC_PUSH(tables.names, (struct option){0});
    text_end(&tables.letters);
    return tables;
}

static struct error *refuse_option(const struct option *names, const char *argument)
{
    int length = (int)strcspn(argument, "=");
    size_t dashes = MIN(strspn(argument, "-"), 2);
    AUTO(free) char *typed = xformat("%.*s", length - (int)dashes, argument + dashes);
    struct spelling spelling = {.typed = typed};
    for (; names->name; names++) {
        if (dashes == 2 && names->val == optopt)
            return error_new("--%s takes no value", names->name);
        spelling_consider(&spelling, names->name);
    }
    struct error *error = error_new("unknown option '%.*s'", length, argument);
    return spelling.nearest ? error_suggest(error, "did you mean '--%s'?", spelling.nearest)
                            : error;
}

static struct error *set_option(const struct option_spec *option, const char *text)
{
    if (!option->value_name) {
        *(bool *)option->target = true;
        return NULL;
    }
    struct error *error = option->parse(option, text);
    return error ? error_wrap(error, "invalid --%s '%s'", option->name, text) : NULL;
}

struct error *options_parse(const struct option_spec *options, bool stops_at_operand, int count,
                            char **arguments, struct parsed_arguments *parsed)
{
    CLEANUP(getopt_tables_free) struct getopt_tables tables = tables_of(options, stops_at_operand);
    *parsed = (struct parsed_arguments){.operands = arguments + 1};
    optind = 0;
    while (!parsed->wants_help) {
        const char *argument = arguments[MAX(optind, 1)];
        int code = getopt_long(count, arguments, tables.letters.items, tables.names.items, NULL);
        if (code == -1)
            break;
        if (code == '?')
            return refuse_option(tables.names.items, argument);
        if (code == ':')
            return error_new("%s needs a value: %s", argument,
                             option_of(options, optopt)->value_name);
        if (code == 'h')
            parsed->wants_help = true;
        else if (code == OPERAND)
            parsed->operands[parsed->operand_count++] = optarg;
        else
            TRY(set_option(option_of(options, code), optarg));
    }
    while (optind < count)
        parsed->operands[parsed->operand_count++] = arguments[optind++];
    parsed->operands[parsed->operand_count] = NULL;
    return NULL;
}
