/* The program's file, one word or sign at a time. */
#pragma once

#include "duo.h"

enum { MAX_TOKEN_BYTES = 64 };

extern char token[MAX_TOKEN_BYTES]; /* "" at the end of the file. */
extern uint32_t line;

#define REFUSE(format, ...) fail("%s:%u: " format, program.file, line, __VA_ARGS__)

void open_source(void);
void close_source(void);

void advance(void);
bool take(const char *text); /* Advances if that is the token. */
void take_name(char name[static MAX_TOKEN_BYTES]);
void require(bool is_there, const char *what);
