/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "loader.h"
#include "adapter.h"
#include "emu/emu.h"
#include "udp/udp.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define TORUS_DRIVER_FILE "libtorus_nic_%.*s.so"

_Static_assert(TORUS_NIC_MAX_DIMS == TORUS_MAX_DIMS, "a fabric is a shape");


typedef struct {
    bool kept;
    const char *complaint;
} torus_driver_rule_t;


static int __attribute__((format(printf, 3, 4)))
torus_driver_fail(char *error, int code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(error, TORUS_DRIVER_ERROR_MAX, format, args);
    va_end(args);
    return code;
}

/* The rules end with one that has no complaint. */
static int torus_driver_enforce(const torus_driver_rule_t *rule, char *error)
{
    for (; rule->complaint != NULL; ++rule) {
        if (!rule->kept) {
            return torus_driver_fail(error, -EINVAL, "the driver %s",
                                     rule->complaint);
        }
    }

    return 0;
}

/* A name is looked for in our folder, and then wherever libraries are. */
static void *torus_driver_dlopen(const char *name)
{
    char path[PATH_MAX];

    if (strchr(name, '/') != NULL) {
        return dlopen(name, RTLD_NOW);
    }

    snprintf(path, sizeof(path), TORUS_DRIVER_DIR "/" TORUS_DRIVER_FILE,
             NAME_MAX, name);
    return dlopen((access(path, F_OK) == 0) ? path : (strrchr(path, '/') + 1),
                  RTLD_NOW);
}

static bool torus_driver_is_named(const char *setting, const char *name)
{
    size_t length = strcspn(setting, ":");

    return (length == strlen(name)) && !strncasecmp(setting, name, length);
}

static bool torus_driver_is_automatic(const char *nic)
{
    return (nic[0] == '\0') || !strcasecmp(nic, "auto");
}

static const torus_nic_driver_t *torus_driver_built_in(const char *setting)
{
    if (torus_driver_is_named(setting, "udp")) {
        return &torus_udp_driver;
    }

    return torus_driver_is_named(setting, "emu") ? &torus_emu_driver : NULL;
}

bool torus_driver_is_built_in(const char *nic)
{
    return torus_driver_is_automatic(nic) ||
           (torus_driver_built_in(nic) != NULL);
}

static const torus_nic_driver_t *torus_driver_find(const char *name,
                                                   char *error)
{
    const torus_nic_driver_t *ops = torus_driver_built_in(name);
    void *library;

    if (ops != NULL) {
        return ops;
    }

    library = torus_driver_dlopen(name);
    if (library == NULL) {
        torus_driver_fail(error, 0, "cannot load the driver: %s%s", dlerror(),
                          strchr(name, '/') ? ""
                                            : " (udp and emu are built in, and "
                                              "others go in " TORUS_DRIVER_DIR
                                              ")");
        return NULL;
    }

    ops = dlsym(library, "torus_nic_driver");
    if (ops == NULL) {
        torus_driver_fail(error, 0,
                          "the library does not define 'torus_nic_driver'");
    }

    return ops;
}

static int torus_driver_check_ops(const torus_nic_driver_t *ops, char *error)
{
    /* Nothing else may be read from another version's table */
    if (ops->version != TORUS_NIC_VERSION) {
        return torus_driver_fail(error, -EINVAL,
                                 "the driver was built for version %u of "
                                 "torus_nic.h, and this is version %u",
                                 ops->version, TORUS_NIC_VERSION);
    }

    return torus_driver_enforce(
            (torus_driver_rule_t[]){
                    {ops->attach != NULL, "lacks the operation 'attach'"},
                    {ops->open != NULL, "lacks the operation 'open'"},
                    {0}},
            error);
}

static int torus_driver_take_shape(torus_driver_t *driver, char *error)
{
    const torus_nic_fabric_t *fabric = &driver->fabric;
    torus_shape_t *shape             = &driver->shape;
    double nodes                     = 1;

    while ((shape->ndims < TORUS_MAX_DIMS) && fabric->side[shape->ndims]) {
        nodes *= fabric->side[shape->ndims];
        shape->side[shape->ndims] = fabric->side[shape->ndims];
        ++shape->ndims;
    }

    return torus_driver_enforce(
            (torus_driver_rule_t[]){{(shape->ndims > 0) &&
                                             (nodes <= TORUS_NIC_MAX_NODES),
                                     "must give a 'side' for 1 to 65536 nodes"},
                                    {(fabric->node >= TORUS_NIC_ANY_NODE) &&
                                             (fabric->node < nodes),
                                     "gives a 'node' outside its torus"},
                                    {0}},
            error);
}

bool torus_driver_choose(const char *nic, const char *emulator,
                         char setting[TORUS_DRIVER_SETTING_MAX])
{
    bool automatic = torus_driver_is_automatic(nic);

    if ((emulator[0] != '\0') && (automatic || !strcasecmp(nic, "emu"))) {
        snprintf(setting, TORUS_DRIVER_SETTING_MAX, "emu:%s", emulator);
        return true;
    }

    snprintf(setting, TORUS_DRIVER_SETTING_MAX, "%s", automatic ? "udp" : nic);
    return !automatic;
}

int torus_driver_attach(torus_driver_t *driver, const char *setting,
                        char error[TORUS_DRIVER_ERROR_MAX])
{
    const char *colon = strchrnul(setting, ':');
    const torus_nic_driver_t *ops;
    char name[PATH_MAX];
    int ret;

    memset(driver, 0, sizeof(*driver));
    snprintf(name, sizeof(name), "%.*s", (int)(colon - setting), setting);
    ops = torus_driver_find(name, error);
    if ((ops == NULL) || (torus_driver_check_ops(ops, error) != 0)) {
        return -EINVAL;
    }

    ret = ops->attach(&driver->fabric, colon + (*colon == ':'));
    if (ret != 0) {
        return torus_driver_fail(error, ret, "cannot join the torus: %s",
                                 driver->fabric.problem ?: strerror(abs(ret)));
    }

    driver->ops = ops;
    ret         = torus_driver_take_shape(driver, error);
    if (ret != 0) {
        torus_driver_detach(driver);
    }

    return ret;
}

void torus_driver_detach(torus_driver_t *driver)
{
    if ((driver->ops != NULL) && (driver->ops->detach != NULL)) {
        driver->ops->detach(&driver->fabric);
    }

    driver->ops = NULL;
}

bool torus_driver_is_model(const torus_driver_t *driver)
{
    return (driver->ops != NULL) && (driver->fabric.node == TORUS_NIC_ANY_NODE);
}

unsigned torus_driver_node(const torus_driver_t *driver, unsigned wanted)
{
    return torus_driver_is_model(driver)
                   ? (wanted % torus_shape_nodes(&driver->shape))
                   : (unsigned)driver->fabric.node;
}

unsigned torus_driver_next_node(const torus_driver_t *driver)
{
    static atomic_uint turn;

    /* Processes that start one after another mostly get different nodes */
    return ((driver->ops->next_node != NULL)
                    ? driver->ops->next_node(&driver->fabric)
                    : (getpid() + atomic_fetch_add(&turn, 1))) %
           torus_shape_nodes(&driver->shape);
}

static int torus_driver_check_nic(const torus_nic_t *nic, unsigned node,
                                  char *error)
{
    const torus_nic_attr_t *attr = &nic->attr;
    const torus_nic_ops_t *ops   = nic->ops;
    bool multipath               = attr->abilities & TORUS_NIC_MULTIPATH;
    bool wakeup                  = attr->abilities & TORUS_NIC_WAKEUP;

    /* clang-format off */
    const torus_driver_rule_t rules[] = {
        {ops->send != NULL, "lacks the operation 'send'"},
        {ops->poll != NULL, "lacks the operation 'poll'"},
        {!multipath || (ops->paths != NULL),
         "declares TORUS_NIC_MULTIPATH and lacks the operation 'paths'"},
        {!wakeup || (ops->arm != NULL),
         "declares TORUS_NIC_WAKEUP and lacks the operation 'arm'"},
        {!wakeup || (attr->fd >= 0),
         "declares TORUS_NIC_WAKEUP and gives no 'fd'"},
        {attr->addr.node == node,
         "gives another 'addr.node' than it was asked to open"},
        {attr->addr.slot != TORUS_NIC_VACANT_SLOT,
         "opened TORUS_NIC_VACANT_SLOT"},
        {(attr->safe_packet >= TORUS_NIC_MIN_PACKET) &&
         (attr->safe_packet <= UINT16_MAX),
         "must give a 'safe_packet' from 256 to 65535"},
        {attr->max_packet >= attr->safe_packet,
         "gives a 'max_packet' below 'safe_packet'"},
        {attr->max_burst >= attr->max_packet,
         "gives a 'max_burst' below 'max_packet'"},
        {attr->max_burst_packets > 0, "gives no 'max_burst_packets'"},
        {attr->bandwidth > 0, "gives no 'bandwidth'"},
        {(attr->latency >= 0) && (attr->overhead >= 0),
         "gives a negative 'latency' or 'overhead'"},
        {0}};
    /* clang-format on */

    return torus_driver_enforce(rules, error);
}

int torus_driver_open(const torus_driver_t *driver, unsigned node,
                      unsigned ignored, torus_nic_t **nic_p,
                      char error[TORUS_DRIVER_ERROR_MAX])
{
    torus_nic_t *nic = NULL;
    int ret          = driver->ops->open(&driver->fabric, node, &nic);

    if (ret != 0) {
        return torus_driver_fail(error, ret, "cannot open a NIC: %s",
                                 strerror(abs(ret)));
    }

    if ((nic == NULL) || (nic->ops == NULL) || (nic->ops->close == NULL)) {
        return torus_driver_fail(error, -EINVAL,
                                 "the driver lacks the operation 'close'");
    }

    ret = torus_driver_check_nic(nic, node, error);
    if (ret != 0) {
        goto err_close;
    }

    ret = torus_adapter_wrap(nic, &driver->shape, ignored, nic_p);
    if (ret != 0) {
        torus_driver_fail(error, ret, "cannot open a NIC: %s", strerror(-ret));
        goto err_close;
    }

    return 0;

err_close:
    nic->ops->close(nic);
    return ret;
}
