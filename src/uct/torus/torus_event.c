/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_ep.h"
#include "torus_event.h"
#include "torus_progress.h"

#include <ucs/async/async.h>

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>


static uct_torus_iface_t *uct_torus_client_iface(torus_client_t *client)
{
    return ucs_container_of(client, uct_torus_iface_t, client);
}

void uct_torus_iface_wake(uct_torus_iface_t *iface)
{
    if (ucs_unlikely(iface->armed)) {
        iface->armed     = 0;
        iface->signalled = 1;
        eventfd_write(iface->signal_fd, 1);
    }
}

/* Has UCS call the callbacks that may run without the application. Returns
 * whether any are left, which may find no room or the interface busy. */
static int uct_torus_iface_raise_async(uct_torus_iface_t *iface)
{
    int ready = uct_torus_backlog_is_async(iface);
    int left  = ready;
    uct_torus_ep_t *ep;

    ucs_list_for_each(ep, &iface->waiting, waiting) {
        if (uct_torus_ep_pending_is_async(ep)) {
            left  = 1;
            ready = ready || uct_torus_ep_has_resources(ep);
        }
    }

    if (ready) {
        ucs_async_pipe_push(&iface->async_pipe);
    }

    return left;
}

static uint64_t uct_torus_client_serve(torus_client_t *client, uint64_t now)
{
    uct_torus_iface_t *iface = uct_torus_client_iface(client);
    uint64_t due;

    if (iface->progressing) {
        return TORUS_SERVICE_BUSY;
    }

    due = iface->device->serve(iface, now);
    uct_torus_peers_reap(iface, now);
    if (iface->armed &&
        (!iface->device->arm(iface, 0) || uct_torus_iface_has_work(iface))) {
        uct_torus_iface_wake(iface);
    }

    if ((iface->super.worker->async != NULL) &&
        uct_torus_iface_raise_async(iface)) {
        due = ucs_min(due, now + TORUS_MSEC);
    }

    return due;
}

static void uct_torus_client_disown(torus_client_t *client)
{
    uct_torus_iface_t *iface = uct_torus_client_iface(client);

    iface->inherited = 1;
    iface->device->disown(iface);

    /* A thread that the child does not have may have held it */
    torus_lock_init(&client->lock);
}

static void uct_torus_client_abandon(torus_client_t *client)
{
    uct_torus_iface_t *iface = uct_torus_client_iface(client);

    if (!iface->receiving) {
        uct_torus_iface_leave(iface);
    }
}

static const torus_client_ops_t uct_torus_client_ops = {
        .serve   = uct_torus_client_serve,
        .disown  = uct_torus_client_disown,
        .abandon = uct_torus_client_abandon};

/* UCS calls this with the worker's async context held, as such handlers expect.
 * It may be in a signal handler, so it must not wait for the lock. */
static void uct_torus_iface_on_async(int fd, ucs_event_set_types_t events,
                                     void *arg)
{
    uct_torus_iface_t *iface = arg;
    unsigned count;

    ucs_async_pipe_drain(&iface->async_pipe);
    if (!torus_lock_try(&iface->client.lock)) {
        return;
    }

    if (!iface->progressing) {
        iface->progressing = 1;
        count              = uct_torus_backlog_deliver(iface, 1);
        count += uct_torus_eps_dispatch(iface, 1);
        iface->progressing = 0;

        /* UCP finishes these in a callback that reports no event, so unless
         * progress does, a waiter would sleep with its request complete */
        if (count > 0) {
            iface->async_ran = 1;
            uct_torus_iface_wake(iface);
        }
    }

    uct_torus_iface_unlock(iface);
}

static int uct_torus_events_watch(uct_torus_iface_t *iface, int fd)
{
    struct epoll_event event = {.events = EPOLLIN};

    return epoll_ctl(iface->event_fd, EPOLL_CTL_ADD, fd, &event);
}

static ucs_status_t uct_torus_events_start_async(uct_torus_iface_t *iface)
{
    ucs_async_context_t *async = iface->super.worker->async;
    ucs_status_t status;

    if (async == NULL) {
        return UCS_OK;
    }

    status = ucs_async_pipe_create(&iface->async_pipe);
    if (status != UCS_OK) {
        return status;
    }

    status = ucs_async_set_event_handler(async->mode,
                                         ucs_async_pipe_rfd(&iface->async_pipe),
                                         UCS_EVENT_SET_EVREAD,
                                         uct_torus_iface_on_async, iface,
                                         async);
    if (status != UCS_OK) {
        ucs_async_pipe_destroy(&iface->async_pipe);
    }

    return status;
}

static void uct_torus_events_stop_async(uct_torus_iface_t *iface)
{
    if (iface->super.worker->async != NULL) {
        ucs_async_remove_handler(ucs_async_pipe_rfd(&iface->async_pipe), 1);
        ucs_async_pipe_destroy(&iface->async_pipe);
    }
}

ucs_status_t uct_torus_events_start(uct_torus_iface_t *iface)
{
    ucs_status_t status = UCS_ERR_IO_ERROR;
    int error;

    iface->signal_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    iface->event_fd  = epoll_create1(EPOLL_CLOEXEC);
    if ((iface->signal_fd < 0) || (iface->event_fd < 0) ||
        (uct_torus_events_watch(iface, iface->signal_fd) != 0) ||
        (uct_torus_events_watch(iface, iface->wake_fd) != 0)) {
        ucs_error("torus: cannot make the event descriptor: %m");
        goto err_cleanup;
    }

    status = uct_torus_events_start_async(iface);
    if (status != UCS_OK) {
        goto err_cleanup;
    }

    iface->client.ops = &uct_torus_client_ops;
    error             = torus_service_add(&iface->client);
    if (error != 0) {
        ucs_error("torus: cannot start the service thread: %s",
                  strerror(error));
        status = UCS_ERR_IO_ERROR;
        goto err_stop_async;
    }

    return UCS_OK;

err_stop_async:
    uct_torus_events_stop_async(iface);
err_cleanup:
    uct_torus_events_cleanup(iface);
    return status;
}

void uct_torus_events_stop(uct_torus_iface_t *iface)
{
    torus_service_remove(&iface->client);
    uct_torus_events_stop_async(iface);
    iface->armed = 0;
}

void uct_torus_events_cleanup(uct_torus_iface_t *iface)
{
    close(iface->event_fd);
    close(iface->signal_fd);
}

ucs_status_t uct_torus_iface_event_fd_get(uct_iface_h tl_iface, int *fd_p)
{
    *fd_p = uct_torus_iface(tl_iface)->event_fd;
    return UCS_OK;
}

ucs_status_t uct_torus_iface_event_arm(uct_iface_h tl_iface, unsigned events)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_iface);
    ucs_status_t status;
    eventfd_t signals;

    uct_torus_iface_lock(iface);
    if (iface->signalled) {
        iface->signalled = 0;
        eventfd_read(iface->signal_fd, &signals);
    }

    /* The device first, so that room which appears later wakes us */
    iface->armed = !iface->progressing && iface->device->arm(iface, 1) &&
                   !uct_torus_iface_pump(iface) &&
                   !uct_torus_iface_has_work(iface);
    status = iface->armed ? UCS_OK : UCS_ERR_BUSY;
    uct_torus_iface_unlock(iface);

    return status;
}
