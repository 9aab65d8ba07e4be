/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_SIDE_H_
#define UCT_SIDE_H_

/* Opens and connects torus interfaces through UCT. Any error ends the program.
 */

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <uct/api/uct.h>

#define CHECK(_call) check((_call), #_call)

typedef struct {
    ucs_async_context_t *async;
    uct_md_h md;
} domain_t;

typedef struct {
    uct_worker_h worker;
    uct_iface_h iface;
    uct_iface_attr_t attr;
} side_t;

typedef struct {
    uint64_t device[8], iface[8]; /* UCP's limit is 63 bytes */
} address_t;


static inline void check(ucs_status_t status, const char *call)
{
    if (UCS_STATUS_IS_ERR(status)) {
        errx(1, "%s: %s", call, ucs_status_string(status));
    }
}

static inline void domain_open(domain_t *domain)
{
    uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
    uct_component_h *components;
    uct_md_config_t *config;
    unsigned count;

    domain->md = NULL;
    CHECK(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK,
                                   &domain->async));
    CHECK(uct_query_components(&components, &count));
    for (unsigned i = 0; i < count; ++i) {
        CHECK(uct_component_query(components[i], &attr));
        if (strcmp(attr.name, "torus") == 0) {
            CHECK(uct_md_config_read(components[i], NULL, NULL, &config));
            CHECK(uct_md_open(components[i], "torus", config, &domain->md));
            uct_config_release(config);
        }
    }
    uct_release_component_list(components);
    if (domain->md == NULL) {
        errx(1, "torus is not loaded");
    }
}

static inline void domain_close(domain_t *domain)
{
    uct_md_close(domain->md);
    ucs_async_context_destroy(domain->async);
}

/* The handler is for active messages with id 0. */
static inline void side_open(side_t *side, const domain_t *domain,
                             const char *device, uct_am_callback_t handler)
{
    uct_iface_params_t params = {.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                                               UCT_IFACE_PARAM_FIELD_DEVICE,
                                 .open_mode   = UCT_IFACE_OPEN_MODE_DEVICE,
                                 .mode.device = {.tl_name  = "torus",
                                                 .dev_name = device}};
    uct_iface_config_t *config;

    CHECK(uct_worker_create(domain->async, UCS_THREAD_MODE_SINGLE,
                            &side->worker));
    CHECK(uct_md_iface_config_read(domain->md, "torus", NULL, NULL, &config));
    CHECK(uct_iface_open(domain->md, side->worker, &params, config,
                         &side->iface));
    uct_config_release(config);
    CHECK(uct_iface_query(side->iface, &side->attr));
    CHECK(uct_iface_set_am_handler(side->iface, 0, handler, NULL, 0));
    uct_iface_progress_enable(side->iface,
                              UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
}

static inline void side_close(side_t *side)
{
    uct_iface_close(side->iface);
    uct_worker_destroy(side->worker);
}

static inline address_t side_address(const side_t *side)
{
    address_t address = {{0}, {0}};

    CHECK(uct_iface_get_device_address(side->iface, (void *)address.device));
    CHECK(uct_iface_get_address(side->iface, (void *)address.iface));
    return address;
}

static inline uct_ep_h side_connect(side_t *from, address_t to)
{
    uct_ep_params_t params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE |
                                            UCT_EP_PARAM_FIELD_DEV_ADDR |
                                            UCT_EP_PARAM_FIELD_IFACE_ADDR,
                              .iface      = from->iface,
                              .dev_addr   = (void *)to.device,
                              .iface_addr = (void *)to.iface};
    uct_ep_h ep;

    CHECK(uct_ep_create(&params, &ep));
    return ep;
}

#endif
