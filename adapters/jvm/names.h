/* Java's names, from the forms that JVMTI gives. Each function appends a string and its NUL. */
#pragma once

#include "lib/buffer.h"

/* "Ljava/util/Map;", "get" and "(Ljava/lang/Object;)V" give "java.util.Map.get(Object)". */
void names_put_method(struct jbi_buffer *text, const char *class_signature, const char *name,
                      const char *signature);

/* "Ljava/util/Map;" and "Map.java" give "java/util/Map.java". With a NULL `file` it is "". */
void names_put_file(struct jbi_buffer *text, const char *class_signature, const char *file);
