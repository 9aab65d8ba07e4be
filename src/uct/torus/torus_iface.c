/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_event.h"
#include "torus_op.h"
#include "torus_progress.h"
#include "torus_query.h"
#include "torus_report.h"
#include "torus_send.h"
#include "torus_tl.h"

#include <sys/random.h>
#include <unistd.h>

/* UCP's wireup messages and the longest header must fit. UCP also crashes on an
 * unexpected message that fills a segment of exactly its pools' size, 1024. */
#define UCT_TORUS_MIN_SEG_SIZE 1088
#define UCT_TORUS_MAX_SEG_SIZE \
    (UCT_TORUS_MAX_RECORD - sizeof(uct_torus_access_t))


static UCS_CLASS_DECLARE_DELETE_FUNC(uct_torus_iface_t, uct_iface_t);

/* iface_progress is the device's. */
static const uct_iface_ops_t uct_torus_iface_ops = {
        .ep_am_short            = uct_torus_ep_am_short,
        .ep_am_short_iov        = uct_torus_ep_am_short_iov,
        .ep_am_bcopy            = uct_torus_ep_am_bcopy,
        .ep_am_zcopy            = uct_torus_ep_am_zcopy,
        .ep_put_short           = uct_torus_ep_put_short,
        .ep_put_bcopy           = uct_torus_ep_put_bcopy,
        .ep_put_zcopy           = uct_torus_ep_put_zcopy,
        .ep_get_short           = uct_torus_ep_get_short,
        .ep_get_bcopy           = uct_torus_ep_get_bcopy,
        .ep_get_zcopy           = uct_torus_ep_get_zcopy,
        .ep_atomic32_post       = uct_torus_ep_atomic32_post,
        .ep_atomic64_post       = uct_torus_ep_atomic64_post,
        .ep_atomic32_fetch      = uct_torus_ep_atomic32_fetch,
        .ep_atomic64_fetch      = uct_torus_ep_atomic64_fetch,
        .ep_atomic_cswap32      = uct_torus_ep_atomic_cswap32,
        .ep_atomic_cswap64      = uct_torus_ep_atomic_cswap64,
        .ep_pending_add         = uct_torus_ep_pending_add,
        .ep_pending_purge       = uct_torus_ep_pending_purge,
        .ep_flush               = uct_torus_ep_flush,
        .ep_fence               = uct_torus_ep_fence,
        .ep_check               = uct_torus_ep_check,
        .ep_create              = UCS_CLASS_NEW_FUNC_NAME(uct_torus_ep_t),
        .ep_destroy             = UCS_CLASS_DELETE_FUNC_NAME(uct_torus_ep_t),
        .ep_get_address         = UCT_TORUS_UNSUPPORTED,
        .ep_connect_to_ep       = UCT_TORUS_UNSUPPORTED,
        .iface_flush            = uct_torus_iface_flush,
        .iface_fence            = uct_torus_iface_fence,
        .iface_progress_enable  = uct_base_iface_progress_enable,
        .iface_progress_disable = uct_base_iface_progress_disable,
        .iface_event_fd_get     = uct_torus_iface_event_fd_get,
        .iface_event_arm        = uct_torus_iface_event_arm,
        .iface_close            = UCS_CLASS_DELETE_FUNC_NAME(uct_torus_iface_t),
        .iface_query            = uct_torus_iface_query,
        .iface_get_device_address = uct_torus_iface_get_device_address,
        .iface_get_address        = uct_torus_iface_get_address,
        .iface_is_reachable       = uct_torus_iface_is_reachable};

static uct_iface_internal_ops_t uct_torus_iface_internal_ops = {
        .iface_estimate_perf = uct_torus_iface_estimate_perf,
        .iface_vfs_refresh   = uct_torus_iface_vfs_refresh,
        .ep_query            = UCT_TORUS_UNSUPPORTED,
        .ep_invalidate       = uct_torus_ep_invalidate,
#if UCT_TORUS_UCX_SINCE(18)
        .iface_is_reachable_v2 = uct_torus_iface_is_reachable_v2,
        .ep_is_connected       = uct_torus_ep_is_connected,
#endif
        UCT_TORUS_IFACE_OTHER_OPS};


/* Sets up what needs no undoing but freeing the report's name. */
static ucs_status_t
uct_torus_iface_configure(uct_torus_iface_t *iface,
                          const uct_iface_params_t *params,
                          const uct_torus_iface_config_t *config)
{
    ucs_status_t status;
    uint64_t token;

    UCT_TORUS_CHECK((config->seg_size >= UCT_TORUS_MIN_SEG_SIZE) &&
                            (config->seg_size <= UCT_TORUS_MAX_SEG_SIZE),
                    "UCX_TORUS_SEG_SIZE must be from %d to %zu",
                    UCT_TORUS_MIN_SEG_SIZE, UCT_TORUS_MAX_SEG_SIZE);
    UCT_TORUS_CHECK((config->timeout > 0) && (config->linger >= 0),
                    "UCX_TORUS_TIMEOUT must be positive, and UCX_TORUS_LINGER "
                    "not negative");
    if (getrandom(&token, sizeof(token), 0) != sizeof(token)) {
        ucs_error("torus: getrandom() failed: %m");
        return UCS_ERR_IO_ERROR;
    }

    iface->seg_size   = config->seg_size;
    iface->addr.token = token;
    iface->addr.uid   = geteuid();
    status            = uct_torus_backlog_init(iface, params);
    if (status != UCS_OK) {
        return status;
    }

    torus_lock_init(&iface->client.lock);
    ucs_list_head_init(&iface->waiting);
    ucs_list_head_init(&iface->failed);
    uct_torus_peers_init(iface);
    uct_torus_ops_init(iface);
    uct_torus_target_init(iface);

    iface->report = ucs_strdup(config->report, "torus_report");
    return (iface->report != NULL) ? UCS_OK : UCS_ERR_NO_MEMORY;
}

static ucs_status_t
uct_torus_iface_start(uct_torus_iface_t *iface,
                      const uct_torus_iface_config_t *config)
{
    ucs_status_t status;

    status = uct_torus_seat_get(&iface->md->node, iface->super.worker,
                                &iface->seat);
    if (status != UCS_OK) {
        return status;
    }

    status = iface->device->open(iface, config);
    if (status != UCS_OK) {
        goto err_put_seat;
    }

    status = uct_torus_events_start(iface);
    if (status != UCS_OK) {
        goto err_close_device;
    }

    pthread_mutex_lock(&iface->md->mutex);
    ucs_list_add_tail(&iface->md->ifaces, &iface->md_link);
    pthread_mutex_unlock(&iface->md->mutex);
    return UCS_OK;

err_close_device:
    iface->device->close(iface);
err_put_seat:
    uct_torus_seat_put(iface->seat);
    return status;
}

static UCS_CLASS_INIT_FUNC(uct_torus_iface_t, uct_md_h tl_md,
                           uct_worker_h worker,
                           const uct_iface_params_t *params,
                           const uct_iface_config_t *tl_config)
{
    const uct_torus_iface_config_t *config = (const void *)tl_config;
    uct_iface_ops_t ops                    = uct_torus_iface_ops;
    ucs_status_t status;

    memset(self, 0, sizeof(*self));
    self->md     = ucs_derived_of(tl_md, uct_torus_md_t);
    self->device = uct_torus_device_find(self->md, params);
    if (self->device == NULL) {
        return UCS_ERR_NO_DEVICE;
    }

    ops.iface_progress = self->device->progress;
    UCS_CLASS_CALL_SUPER_INIT(uct_base_iface_t, &ops,
                              &uct_torus_iface_internal_ops, tl_md, worker,
                              params,
                              tl_config UCS_STATS_ARG(
                                      UCT_IFACE_PARAM_VALUE(params, stats_root,
                                                            STATS_ROOT, NULL))
                                      UCS_STATS_ARG(self->device->name));

    status = uct_torus_iface_configure(self, params, config);
    if (status == UCS_OK) {
        status = uct_torus_iface_start(self, config);
    }

    if (status != UCS_OK) {
        ucs_free(self->report);
    }

    return status;
}

void uct_torus_iface_leave(uct_torus_iface_t *iface)
{
    if (!iface->left && !iface->inherited) {
        iface->left = 1;
        iface->device->leave(iface);
        uct_torus_report_write(iface);
    }
}

void uct_torus_iface_detach(uct_torus_iface_t *iface)
{
    uct_torus_peer_t *peer;

    uct_torus_iface_lock(iface);
    kh_foreach_value(&iface->peers, peer,
                     { iface->device->peer_detach(peer); });
    uct_torus_iface_unlock(iface);
}

/* Their list of failures is borrowed: nothing will be reported any more. */
static void uct_torus_peer_list_eps(uct_torus_peer_t *peer,
                                    ucs_list_link_t *list)
{
    uct_torus_ep_t *ep;

    ucs_list_for_each(ep, &peer->eps, peer_link) {
        torus_list_leave(&ep->failed);
        torus_list_join(list, &ep->failed);
    }
}

/* Endpoints that outlive their interface can no longer be destroyed. */
static void uct_torus_iface_destroy_eps(uct_torus_iface_t *iface)
{
    ucs_list_link_t left_over;
    uct_torus_peer_t *peer;
    uct_torus_ep_t *ep;

    ucs_list_head_init(&left_over);
    kh_foreach_value(&iface->peers, peer,
                     { uct_torus_peer_list_eps(peer, &left_over); });
    while ((ep = torus_list_pop(&left_over, uct_torus_ep_t, failed)) != NULL) {
        uct_ep_destroy(&ep->super.super);
    }
}

static UCS_CLASS_CLEANUP_FUNC(uct_torus_iface_t)
{
    uct_base_iface_progress_disable(&self->super.super,
                                    UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    uct_torus_events_stop(self);
    uct_torus_iface_destroy_eps(self);

    uct_torus_iface_lock(self);
    uct_torus_iface_leave(self);
    uct_torus_peers_cleanup(self);
    uct_torus_iface_unlock(self);

    pthread_mutex_lock(&self->md->mutex);
    ucs_list_del(&self->md_link);
    pthread_mutex_unlock(&self->md->mutex);

    uct_torus_events_cleanup(self);
    self->device->close(self);
    uct_torus_seat_put(self->seat);
    uct_torus_target_cleanup(self);
    uct_torus_ops_cleanup(self);
    uct_torus_backlog_cleanup(self);
    torus_lock_cleanup(&self->client.lock);
    ucs_free(self->report);
}

UCS_CLASS_DEFINE(uct_torus_iface_t, uct_base_iface_t);
UCS_CLASS_DEFINE_NEW_FUNC(uct_torus_iface_t, uct_iface_t, uct_md_h,
                          uct_worker_h, const uct_iface_params_t *,
                          const uct_iface_config_t *);
static UCS_CLASS_DEFINE_DELETE_FUNC(uct_torus_iface_t, uct_iface_t);
