/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Text, files and memory, for every command. */

#include "torusctl.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>


torusctl_text_t torusctl_text(const char *format, ...)
{
    torusctl_text_t result;
    va_list args;

    va_start(args, format);
    vsnprintf(result.text, sizeof(result.text), format, args);
    va_end(args);
    return result;
}

torusctl_text_t torusctl_first_line(const char *path)
{
    FILE *stream         = fopen(path, "re");
    torusctl_text_t line = {""};

    if (stream != NULL) {
        if (fgets(line.text, sizeof(line.text), stream) != NULL) {
            line.text[strcspn(line.text, "\n")] = '\0';
        }

        fclose(stream);
    }

    return line;
}

void *torusctl_alloc(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (memory == NULL) {
        exit(torusctl_error("out of memory"));
    }

    return memory;
}

FILE *torusctl_file_create(const char *path)
{
    FILE *stream = fopen(path, "we");

    if (stream == NULL) {
        torusctl_error("cannot create %s: %m", path);
    }

    return stream;
}

int torusctl_file_close(FILE *stream, const char *path)
{
    bool failed = ferror(stream);

    return ((fclose(stream) != 0) || failed)
                   ? torusctl_error("cannot write %s: %m", path)
                   : TORUSCTL_EXIT_OK;
}
