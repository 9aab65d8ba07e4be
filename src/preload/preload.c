/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * UCX before 1.22 loads only the modules that it was built with. This library,
 * in LD_PRELOAD, loads ours when a process first asks UCT for its components.
 *
 * It links to no UCX library: libucs would install its signal handlers and
 * memory hooks in every shell and launcher that inherits LD_PRELOAD.
 */

#include "torus_config.h"

#include <ucs/type/status.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define TORUS_PRELOAD_SYMBOL "uct_query_components"

typedef ucs_status_t torus_preload_query_t(void *components_p,
                                           unsigned *num_components_p);

__attribute__((visibility("default")))
torus_preload_query_t uct_query_components;


/* The function as a loaded library sees it, or NULL. */
static torus_preload_query_t *torus_preload_query_in(const char *library)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    torus_preload_query_t *query;

    if (handle == NULL) {
        return NULL;
    }

    query = dlsym(handle, TORUS_PRELOAD_SYMBOL);
    dlclose(handle);
    return (query == uct_query_components) ? NULL : query;
}

/* RTLD_NEXT misses a libuct that came with a library opened RTLD_LOCAL, as Open
 * MPI's components are. The answer is not kept, since dlclose may undo it. */
static torus_preload_query_t *torus_preload_real_query(const void *caller)
{
    torus_preload_query_t *query = dlsym(RTLD_NEXT, TORUS_PRELOAD_SYMBOL);
    Dl_info info;

    if ((query == NULL) && dladdr(caller, &info)) {
        query = torus_preload_query_in(info.dli_fname);
    }

    return (query != NULL) ? query : torus_preload_query_in("libuct.so.0");
}

/* The module is never closed, and so keeps its libuct loaded too. */
static void torus_preload_module(void)
{
    if (dlopen(TORUS_MODULE_PATH, RTLD_LAZY) == NULL) {
        fprintf(stderr,
                "torus: not loaded: built for UCX " TORUS_UCX_VERSION ": %s\n",
                dlerror());
    }
}

ucs_status_t uct_query_components(void *components_p,
                                  unsigned *num_components_p)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    torus_preload_query_t *query;

    query = torus_preload_real_query(__builtin_return_address(0));
    if (query == NULL) {
        return UCS_ERR_NO_ELEM;
    }

    /* Beside a bundled UCX under another name, the module would load a second
     * one. */
    if (!TORUS_UCX_HAS_TORUS &&
        (query == torus_preload_query_in("libuct.so.0"))) {
        pthread_once(&once, torus_preload_module);
    }

    return query(components_p, num_components_p);
}
