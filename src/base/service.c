/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "service.h"
#include "thread.h"

#include <ucs/sys/math.h>

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Two of these, a grain and the timer's slack stay within a millisecond. */
#define TORUS_SERVICE_SHORT_PERIOD (350 * TORUS_USEC)

/* Clients share a wake if they are due within such a part of a period. With
 * hundreds of them, a wake for each would hold the application up until all
 * seemed idle, and needed more wakes. */
#define TORUS_SERVICE_GRAINS 4


static struct {
    pthread_mutex_t membership; /* Serializes starting and stopping */
    pthread_mutex_t mutex;      /* The clients, and their thread-side fields */
    ucs_list_link_t clients;
    pthread_t thread;
    int wake_fd;              /* -1 while there is no thread */
    _Atomic uint64_t wake_at; /* TORUS_NEVER while it steps the clients */
} torus_service = {.membership = PTHREAD_MUTEX_INITIALIZER,
                   .mutex      = PTHREAD_MUTEX_INITIALIZER,
                   .clients    = UCS_LIST_INITIALIZER(&torus_service.clients,
                                                      &torus_service.clients),
                   .wake_fd    = -1,
                   .wake_at    = TORUS_NEVER};


static uint64_t torus_client_period(torus_client_t *client)
{
    return (atomic_load_explicit(&client->hurry, memory_order_relaxed) > 0)
                   ? TORUS_SERVICE_SHORT_PERIOD
                   : client->period;
}

static uint64_t torus_client_grain(torus_client_t *client)
{
    return torus_client_period(client) / TORUS_SERVICE_GRAINS;
}

static uint64_t torus_client_next_look(torus_client_t *client, uint64_t now)
{
    uint64_t due = now + torus_client_period(client);

    return due - (due % torus_client_grain(client));
}

static bool torus_client_was_polled(torus_client_t *client)
{
    unsigned polls = atomic_load_explicit(&client->polls, memory_order_relaxed);
    bool polled    = polls != client->seen_polls;

    client->seen_polls = polls;
    return polled;
}

/* Returns false if the application is in the way. */
static bool torus_client_serve(torus_client_t *client, uint64_t now)
{
    if (!torus_lock_try(&client->lock)) {
        return false;
    }

    client->due = client->ops->serve(client, now);
    if (client->due != TORUS_SERVICE_BUSY) {
        client->watching = client->due > now;
        client->asleep   = true;
        atomic_store_explicit(&client->hurry, 0, memory_order_relaxed);
    }

    torus_lock_release(&client->lock);
    return client->due != TORUS_SERVICE_BUSY;
}

static void torus_client_step(torus_client_t *client, bool readable)
{
    uint64_t now = torus_clock_now();

    if (atomic_exchange(&client->roused, false)) {
        torus_client_was_polled(client);
        client->due = ucs_min(client->due, torus_client_next_look(client, now));
        client->watching = client->fd_is_rare;
        readable &= client->fd_is_rare;
    }

    if (!readable && (now < client->due)) {
        return;
    }

    if (torus_client_was_polled(client) && !readable) {
        client->due      = torus_client_next_look(client, now);
        client->watching = client->fd_is_rare;
    } else if (!torus_client_serve(client, now)) {
        client->due      = now + TORUS_SERVICE_SHORT_PERIOD;
        client->watching = false;
    }

    torus_service_ask_attention(client);
}

/* Lists what to sleep on, and returns until when. A client that does not fit
 * for lack of memory is polled instead. */
static uint64_t torus_service_gather(struct pollfd *fds, unsigned *count_p)
{
    uint64_t due   = TORUS_NEVER;
    unsigned count = 1;
    torus_client_t *client;

    fds[0] = (struct pollfd){.fd = torus_service.wake_fd, .events = POLLIN};
    ucs_list_for_each(client, &torus_service.clients, list) {
        client->poll_index = -1;
        if (client->watching && (count < *count_p)) {
            client->poll_index = (int)count;
            fds[count++] = (struct pollfd){.fd = client->fd, .events = POLLIN};
        } else if (client->watching) {
            client->due = ucs_min(client->due, torus_clock_now() + TORUS_MSEC);
        }

        due = ucs_min(due, client->due);
    }

    *count_p = count;
    return due;
}

static void *torus_service_run(void *arg)
{
    struct pollfd only, *fds = NULL;
    unsigned count, capacity = 0;
    struct timespec timeout;
    torus_client_t *client;
    eventfd_t wakes;
    uint64_t due;

    pthread_mutex_lock(&torus_service.mutex);
    while (!ucs_list_is_empty(&torus_service.clients)) {
        count = ucs_list_length(&torus_service.clients) + 1;
        if (count > capacity) {
            free(fds);
            fds      = calloc(count, sizeof(*fds));
            capacity = (fds == NULL) ? 0 : count;
        }

        count   = (fds == NULL) ? 1 : count;
        due     = torus_service_gather(fds ? fds : &only, &count);
        timeout = torus_clock_until(due, torus_clock_now());

        atomic_store(&torus_service.wake_at, due);
        pthread_mutex_unlock(&torus_service.mutex);
        ppoll(fds ? fds : &only, count, (due == TORUS_NEVER) ? NULL : &timeout,
              NULL);
        if ((fds == NULL) || (fds[0].revents != 0)) {
            eventfd_read(torus_service.wake_fd, &wakes);
        }
        pthread_mutex_lock(&torus_service.mutex);

        /* Whoever saw the old time has set a flag that these steps will see */
        atomic_store(&torus_service.wake_at, TORUS_NEVER);
        ucs_list_for_each(client, &torus_service.clients, list) {
            torus_client_step(client, (fds != NULL) &&
                                              (client->poll_index > 0) &&
                                              fds[client->poll_index].revents);
        }
    }

    pthread_mutex_unlock(&torus_service.mutex);
    free(fds);
    return NULL;
}

static void torus_service_before_fork(void)
{
    pthread_mutex_lock(&torus_service.membership);
    pthread_mutex_lock(&torus_service.mutex);
}

static void torus_service_after_fork(void)
{
    pthread_mutex_unlock(&torus_service.mutex);
    pthread_mutex_unlock(&torus_service.membership);
}

static void torus_service_close(void)
{
    if (torus_service.wake_fd >= 0) {
        close(torus_service.wake_fd);
        torus_service.wake_fd = -1;
        atomic_store(&torus_service.wake_at, TORUS_NEVER);
    }
}

static void torus_service_in_child(void)
{
    torus_client_t *client;

    while ((client = torus_list_pop(&torus_service.clients, torus_client_t,
                                    list)) != NULL) {
        client->ops->disown(client);
    }

    torus_service_close();
    torus_service_after_fork();
}

/* A program that returns from main without closing has still left in order. A
 * destructor runs after its own exit handlers, which may still communicate. */
static void __attribute__((destructor)) torus_service_at_exit(void)
{
    torus_client_t *client;

    /* One at a time, so that the thread still answers for the others */
    for (;;) {
        pthread_mutex_lock(&torus_service.mutex);
        client = torus_list_pop(&torus_service.clients, torus_client_t, list);
        pthread_mutex_unlock(&torus_service.mutex);
        if (client == NULL) {
            return;
        }

        if (torus_lock_try(&client->lock)) {
            client->ops->abandon(client);
            torus_lock_release(&client->lock);
        }
    }
}

static void torus_service_install_hooks(void)
{
    pthread_atfork(torus_service_before_fork, torus_service_after_fork,
                   torus_service_in_child);
}

static int torus_service_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int error;

    pthread_once(&once, torus_service_install_hooks);
    torus_service.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (torus_service.wake_fd < 0) {
        return errno;
    }

    error = torus_thread_create(&torus_service.thread, torus_service_run, NULL,
                                "torus-service");
    if (error != 0) {
        torus_service_close();
    }

    return error;
}

int torus_service_add(torus_client_t *client)
{
    int error = 0;

    client->due        = client->has_timer ? 0 : TORUS_NEVER;
    client->poll_index = -1;
    client->watching   = true;
    client->asleep     = true;
    torus_service_ask_attention(client);

    pthread_mutex_lock(&torus_service.membership);
    pthread_mutex_lock(&torus_service.mutex);
    if (torus_service.wake_fd < 0) {
        error = torus_service_start();
    } else {
        eventfd_write(torus_service.wake_fd, 1);
    }

    if (error == 0) {
        torus_list_join(&torus_service.clients, &client->list);
    }

    pthread_mutex_unlock(&torus_service.mutex);
    pthread_mutex_unlock(&torus_service.membership);
    return error;
}

void torus_service_remove(torus_client_t *client)
{
    bool last;

    pthread_mutex_lock(&torus_service.membership);
    pthread_mutex_lock(&torus_service.mutex);
    last = torus_list_is_linked(&client->list);
    torus_list_leave(&client->list);
    last &= ucs_list_is_empty(&torus_service.clients);
    pthread_mutex_unlock(&torus_service.mutex);

    eventfd_write(torus_service.wake_fd, 1);
    if (last) {
        pthread_join(torus_service.thread, NULL);
        torus_service_close();
    }

    pthread_mutex_unlock(&torus_service.membership);
}

void torus_service_rouse(torus_client_t *client)
{
    client->asleep = false;
    /* The thread that takes this flag must also see the new period */
    atomic_store(&client->roused, true);
    if (atomic_load(&torus_service.wake_at) >
        (torus_clock_now() + torus_client_grain(client))) {
        eventfd_write(torus_service.wake_fd, 1);
    }
}

void torus_service_attend(torus_client_t *client)
{
    unsigned left = atomic_load_explicit(&client->hurry, memory_order_relaxed);

    atomic_store_explicit(&client->attention, false, memory_order_relaxed);
    if (left > 0) {
        atomic_store_explicit(&client->hurry, left - 1, memory_order_relaxed);
    }

    torus_service_expect(client);
}
