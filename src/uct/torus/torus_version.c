/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Until the check has passed nothing in UCX can be trusted, not even its log,
 * so this file reaches it through dlsym alone.
 */

#include "torus_config.h"

#include "torus_version.h"

#include <uct/base/uct_iface.h>
#include <uct/sm/scopy/base/scopy_ep.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>


/* UCX records the size of each class, which gives its options away. */
static const struct {
    const char *symbol;
    size_t size;
} uct_torus_ucx_classes[] = {
        /* These two grow with --enable-stats, */
        {"uct_base_iface_t_class", sizeof(uct_base_iface_t)},
        {"uct_base_ep_t_class", sizeof(uct_base_ep_t)},
        /* and this one with --enable-assertions. */
        {"uct_scopy_ep_t_class", sizeof(uct_scopy_ep_t)},
};


/* Only libucp knows the version. A UCT program may not have loaded it, so take
 * the one that lies beside libuct. Returns NULL if there is none. */
static const char *uct_torus_ucx_version(void *libuct)
{
    char folder[PATH_MAX], path[PATH_MAX + sizeof("/libucp.so.0")];
    const char *(*get_version)(void);
    void *libucp;

    if (dlinfo(libuct, RTLD_DI_ORIGIN, folder) != 0) {
        return NULL;
    }

    /* It stays loaded: its constructors have linked it into libucs's lists. */
    snprintf(path, sizeof(path), "%s/libucp.so.0", folder);
    libucp = dlopen(path, RTLD_LAZY);
    if (libucp == NULL) {
        return NULL;
    }

    get_version = dlsym(libucp, "ucp_get_version_string");
    return (get_version != NULL) ? get_version() : NULL;
}

static int uct_torus_ucx_same_minor(const char *version)
{
    static const char built[] = UCS_PP_MAKE_STRING(
            UCT_VERNO_MAJOR) "." UCS_PP_MAKE_STRING(UCT_VERNO_MINOR) ".";

    return strncmp(version, built, strlen(built)) == 0;
}

static int uct_torus_ucx_same_layout(void *libuct)
{
    const ucs_class_t *class;
    size_t i;

    for (i = 0; i < ucs_static_array_size(uct_torus_ucx_classes); ++i) {
        class = dlsym(libuct, uct_torus_ucx_classes[i].symbol);
        if ((class == NULL) || (class->size != uct_torus_ucx_classes[i].size)) {
            return 0;
        }
    }

    return 1;
}

static int uct_torus_ucx_refuse(const char *what, const char *version)
{
    fprintf(stderr,
            "torus: not loaded: built for UCX " TORUS_UCX_VERSION
            ", but this process has %s %s; rebuild ucx-torus against it\n",
            what, version);
    return 0;
}

static int uct_torus_ucx_check(void *libuct)
{
    const char *version = (libuct != NULL) ? uct_torus_ucx_version(libuct)
                                           : NULL;

    if (version == NULL) {
        return uct_torus_ucx_refuse("a UCX", "of unknown version");
    } else if (!uct_torus_ucx_same_minor(version)) {
        return uct_torus_ucx_refuse("UCX", version);
    } else if (!uct_torus_ucx_same_layout(libuct)) {
        return uct_torus_ucx_refuse("a differently configured UCX", version);
    }

    return 1;
}

int uct_torus_ucx_matches(void)
{
    /* The handle is kept, so that libuct outlives our entry in its list. */
    return uct_torus_ucx_check(dlopen("libuct.so.0", RTLD_LAZY | RTLD_NOLOAD));
}
