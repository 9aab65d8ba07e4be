/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_ENVIRONMENT_H_
#define TORUSCTL_ENVIRONMENT_H_

/*
 * The variables that make UCX load torus and Open MPI use UCX. They add to the
 * user's own settings, and setting them twice changes nothing. Running out of
 * memory ends the process.
 */

#include <stdbool.h>
#include <stdio.h>


/* Sets them in this process. An exclusive job is for torus alone: it fails
 * where another would fall back to some other transport. */
void torusctl_environment_set(bool exclusive);

/* In a rank that mpirun is starting, perhaps on another host: sets UCX's part,
 * and the settings that were carried here. */
void torusctl_environment_set_rank(void);

/* Prints what torusctl_environment_set made of them, as shell commands. */
void torusctl_environment_print(FILE *stream);

void torusctl_environment_put(const char *name, const char *value);

/* Where the list has the item, whole; or NULL. */
const char *torusctl_list_find(const char *list, const char *item,
                               const char *separators);

/* Returns only if the command cannot be run, with the code a shell would give.
 */
int torusctl_exec(char **command);

#endif
