/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Only mpirun's own process sees the UCX_TLS of "UCX_TLS=torus mpirun", so the
 * settings are packed for other hosts here. Other programs are left alone.
 */

#include "carry.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These lists of patterns end with NULL. */
static const char *const torus_carry_launchers[] = {"mpirun*",  "mpiexec*",
                                                    "orterun",  "oshrun",
                                                    "shmemrun", NULL};

static const char *const torus_carry_settings[] = {TORUS_CARRY_PATTERNS, NULL};


static bool torus_carry_matches(const char *const *patterns, const char *name)
{
    while ((*patterns != NULL) && (fnmatch(*patterns, name, 0) != 0)) {
        ++patterns;
    }

    return *patterns != NULL;
}

static void torus_carry_pack(const char *assignment)
{
    char *name, *value;

    if (asprintf(&name, TORUS_CARRY_PREFIX "%s", assignment) < 0) {
        return;
    }

    value = strchrnul(name, '=');
    if (*value == '=') {
        *value++ = '\0';
    }

    if (torus_carry_matches(torus_carry_settings,
                            name + strlen(TORUS_CARRY_PREFIX))) {
        setenv(name, value, 1);
    }

    free(name);
}

__attribute__((constructor)) static void torus_carry_init(void)
{
    size_t i;

    if (!torus_carry_matches(torus_carry_launchers,
                             program_invocation_short_name)) {
        return;
    }

    /* By index, since setenv may move the array as it appends. */
    for (i = 0; environ[i] != NULL; ++i) {
        torus_carry_pack(environ[i]);
    }
}
