/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_config.h"

#include "environment.h"
#include "torusctl.h"

#include <preload/carry.h>

#include <argz.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TORUSCTL_AGENT TORUS_BINDIR "/torusctl env --agent --"

/* ob1 takes over where UCX cannot start at all. */
#define TORUSCTL_PML         "OMPI_MCA_pml"
#define TORUSCTL_PML_DEFAULT "ucx,ob1"

/* What Open MPI 5 hands to other hosts, and its default. */
#define TORUSCTL_HARVEST         "PMIX_MCA_pmdl_ompi_include_envars"
#define TORUSCTL_HARVEST_DEFAULT "OMPI_*,OPAL_*"

enum {
    TORUSCTL_EXIT_CANNOT_RUN = 126,
    TORUSCTL_EXIT_NOT_FOUND  = 127
};


/* The names of the variables that are ours to print, as an argz vector. */
static char *torusctl_names;
static size_t torusctl_names_length;


static void torusctl_need_memory(bool granted)
{
    if (!granted) {
        exit(torusctl_error("out of memory"));
    }
}

void torusctl_environment_put(const char *name, const char *value)
{
    const char *known = NULL;

    torusctl_need_memory(setenv(name, value, 1) == 0);
    do {
        known = argz_next(torusctl_names, torusctl_names_length, known);
    } while ((known != NULL) && (strcmp(known, name) != 0));

    if (known == NULL) {
        torusctl_need_memory(
                argz_add(&torusctl_names, &torusctl_names_length, name) == 0);
    }
}

/* An empty variable counts as unset. */
static const char *torusctl_value_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return ((value != NULL) && (*value != '\0')) ? value : otherwise;
}

static void torusctl_put_default(const char *name, const char *value)
{
    torusctl_environment_put(name, torusctl_value_or(name, value));
}

const char *torusctl_list_find(const char *list, const char *item,
                               const char *separators)
{
    const char *found;

    /* strchr also finds the terminator, which ends the last item. */
    for (found = list; (found = strstr(found, item)) != NULL; ++found) {
        if (((found == list) || strchr(separators, found[-1])) &&
            strchr(separators, found[strlen(item)])) {
            return found;
        }
    }

    return NULL;
}

static void torusctl_list_add(const char *name, const char *item,
                              const char *separators, bool first)
{
    const char *list = torusctl_value_or(name, item);
    char *joined;

    if (torusctl_list_find(list, item, separators) != NULL) {
        torusctl_environment_put(name, list);
        return;
    }

    torusctl_need_memory(asprintf(&joined, "%s%c%s", first ? item : list,
                                  separators[0], first ? list : item) >= 0);
    torusctl_environment_put(name, joined);
    free(joined);
}

/* Open MPI refuses UCX unless one of its transports is in this list. */
static void torusctl_allow_transport(const char *name)
{
    const char *list = torusctl_value_or(name, NULL);

    if ((list == NULL) || !strcmp(list, "any")) {
        return;
    } else if (list[0] != '^') {
        torusctl_list_add(name, "torus", ",", false);
    } else if (torusctl_list_find(list + 1, "torus", ",") != NULL) {
        torusctl_error("warning: %s=%s keeps Open MPI from using torus", name,
                       list);
    }
}

static void torusctl_set_pml(bool exclusive)
{
    const char *pml = torusctl_value_or(TORUSCTL_PML, TORUSCTL_PML_DEFAULT);
    bool negated    = pml[0] == '^';

    if (exclusive && !strcmp(pml, TORUSCTL_PML_DEFAULT)) {
        pml = "ucx";
    } else if (negated == !!torusctl_list_find(pml + negated, "ucx", ",")) {
        torusctl_error("warning: " TORUSCTL_PML
                       "=%s keeps Open MPI from using torus",
                       pml);
    }

    torusctl_environment_put(TORUSCTL_PML, pml);
}

static void torusctl_set_open_mpi(bool exclusive)
{
    /* "any" also admits UCX_TLS=sm, for a comparison. */
    torusctl_put_default("OMPI_MCA_opal_common_ucx_tls", "any");
    torusctl_allow_transport("OMPI_MCA_opal_common_ucx_tls");
    torusctl_allow_transport("OMPI_MCA_pml_ucx_tls");
    torusctl_allow_transport("OMPI_MCA_osc_ucx_tls");

    /* Anything else in this list is the name of an InfiniBand driver. */
    torusctl_environment_put("OMPI_MCA_opal_common_ucx_devices", "any");

    /* Debian turns both off. Without sm, MPI_Win_allocate_shared would fail. */
    torusctl_set_pml(exclusive);
    torusctl_put_default("OMPI_MCA_osc", "ucx,sm");

    /* Open MPI 5 has UCP ignore latency for every MPI_Isend, and so take a
     * rendezvous from 5 KB on a cable. */
    torusctl_put_default("OMPI_MCA_pml_ucx_multi_send_nb", "0");
}

static void torusctl_set_other_hosts(void)
{
    static const char *const patterns[] = {TORUS_CARRY_PATTERNS};
    size_t i;

    /* For Open MPI 4 and 5. First, so that an agent of the user's, such as
     * valgrind, gets the rank and not us. */
    torusctl_list_add("OMPI_MCA_orte_fork_agent", TORUSCTL_AGENT, " ", true);
    torusctl_list_add("PRTE_MCA_odls_base_exec_agent", TORUSCTL_AGENT, " ",
                      true);

    torusctl_put_default(TORUSCTL_HARVEST, TORUSCTL_HARVEST_DEFAULT);
    for (i = 0; i < TORUSCTL_ARRAY_SIZE(patterns); ++i) {
        torusctl_list_add(TORUSCTL_HARVEST, patterns[i], ",", false);
    }
}

static void torusctl_set_ucx(void)
{
    if (TORUS_UCX_FINDS_PLUGINS && !TORUS_UCX_HAS_TORUS) {
        torusctl_list_add("UCX_PLUGIN_PATH", TORUS_LIBDIR "/ucx", ":", false);
    }

    /* Last, because a sanitizer's library must stay first. */
    if (!(TORUS_UCX_FINDS_PLUGINS || TORUS_UCX_HAS_TORUS) ||
        TORUS_MPI_NEEDS_CARRYING) {
        torusctl_list_add("LD_PRELOAD", TORUS_LIBDIR "/libtorus_preload.so",
                          ": ", false);
    }

    /* Windows and symmetric heaps in our memory can be mapped by their peers.
     * The rest is UCX's default. */
    torusctl_put_default("UCX_ALLOC_PRIO",
                         "md:torus,md:sysv,md:posix,thp,md:*,mmap,heap");
}

void torusctl_environment_set(bool exclusive)
{
    if (exclusive) {
        torusctl_put_default("UCX_TLS", "torus");
    }

    torusctl_set_ucx();
    torusctl_set_open_mpi(!strcmp(torusctl_value_or("UCX_TLS", ""), "torus") &&
                          exclusive);
    torusctl_set_other_hosts();
    if (getenv("PATH") != NULL) {
        torusctl_list_add("PATH", TORUS_BINDIR, ":", false);
    }
}

/* What the user gave with -x is there already, and wins. */
static void torusctl_unpack_carried(const char *assignment)
{
    size_t length     = strcspn(assignment, "=");
    const char *value = assignment + length + 1;
    char *name        = strndup(assignment, length);

    torusctl_need_memory(name != NULL);
    torusctl_need_memory(setenv(name + strlen(TORUS_CARRY_PREFIX), value, 0) ==
                         0);
    unsetenv(name);
    free(name);
}

void torusctl_environment_set_rank(void)
{
    size_t i = 0;

    while (environ[i] != NULL) {
        if (fnmatch(TORUS_CARRY_PREFIX "[!=]*=*", environ[i], 0) == 0) {
            torusctl_unpack_carried(environ[i]); /* The next takes its place */
        } else {
            ++i;
        }
    }

    torusctl_set_ucx();
}

void torusctl_environment_print(FILE *stream)
{
    const char *name = NULL, *c;

    while ((name = argz_next(torusctl_names, torusctl_names_length, name))) {
        fprintf(stream, "export %s='", name);
        for (c = torusctl_value_or(name, ""); *c != '\0'; ++c) {
            if (*c == '\'') {
                fputs("'\\''", stream);
            } else {
                fputc(*c, stream);
            }
        }

        fputs("';\n", stream);
    }
}

int torusctl_exec(char **command)
{
    int error;

    execvp(command[0], command);
    error = errno;
    torusctl_error("cannot run %s: %s", command[0], strerror(error));
    return (error == ENOENT) ? TORUSCTL_EXIT_NOT_FOUND
                             : TORUSCTL_EXIT_CANNOT_RUN;
}
