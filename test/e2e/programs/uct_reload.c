/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Opens a libuct privately, as Open MPI's components do, prints the names of
 * its components, closes it, and does all that again.
 *
 * uct_reload PATH-OF-LIBUCT
 */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef int query_t(char ***components_p, unsigned *count_p);

static int list_components(const char *path)
{
    void *libuct = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    void (*release)(char **components);
    char **components;
    query_t *query;
    unsigned count;

    if (libuct == NULL) {
        fprintf(stderr, "%s\n", dlerror());
        return -1;
    }

    /* As the dynamic linker would bind it for a library that needs libuct. */
    query = dlsym(RTLD_DEFAULT, "uct_query_components");
    if (query == NULL) {
        query = dlsym(libuct, "uct_query_components");
    }
    if (query(&components, &count) != 0) {
        return -1;
    }

    /* In every version, a component starts with its name. */
    for (unsigned i = 0; i < count; ++i) {
        puts(components[i]);
    }
    release = dlsym(libuct, "uct_release_component_list");
    release(components);
    return dlclose(libuct);
}

int main(int argc, char **argv)
{
    for (int round = 0; round < 2; ++round) {
        if ((argc != 2) || (list_components(argv[1]) != 0)) {
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
