/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "node.h"

#include <stdlib.h>
#include <string.h>

/* The largest torus, with room for comments. */
#define TORUSCTL_FABRIC_MAX_FILE (16 << 20)


static int torusctl_fabric_slurp(const char *path, char *text, size_t *length_p)
{
    FILE *stream = strcmp(path, "-") ? fopen(path, "re") : stdin;
    int status   = TORUSCTL_EXIT_OK;

    if (stream == NULL) {
        return torusctl_error("cannot open %s: %m", path);
    }

    *length_p = fread(text, 1, TORUSCTL_FABRIC_MAX_FILE, stream);
    if (ferror(stream)) {
        status = torusctl_error("cannot read %s: %m", path);
    } else if (!feof(stream)) {
        status = torusctl_error("%s is too long for a fabric file", path);
    }

    fclose(stream);
    return status;
}

static int torusctl_fabric_parse(const char *path, char *text, size_t length,
                                 torus_fabric_t *fabric)
{
    FILE *stream = fmemopen(text, length, "r");
    torus_fabric_error_t error;
    bool ok;

    if (stream == NULL) {
        torusctl_error("cannot read %s: %m", path);
        return TORUSCTL_EXIT_FAILED;
    }

    ok = torus_fabric_read(fabric, stream, &error);
    fclose(stream);
    if (ok) {
        return TORUSCTL_EXIT_OK;
    }

    return (error.line == 0)
                   ? torusctl_error("%s: %s", path, error.cause)
                   : torusctl_error("%s:%u: %s", path, error.line, error.cause);
}

int torusctl_fabric_load(const char *path, torus_fabric_t *fabric,
                         char **text_p)
{
    char *text    = torusctl_alloc(TORUSCTL_FABRIC_MAX_FILE + 1, 1);
    size_t length = 0;
    int status;

    *fabric = (torus_fabric_t){0};
    status  = torusctl_fabric_slurp(path, text, &length) ||
             torusctl_fabric_parse(path, text, length, fabric);
    if ((status == TORUSCTL_EXIT_OK) && (text_p != NULL)) {
        *text_p = text;
    } else {
        free(text);
    }

    return status;
}
