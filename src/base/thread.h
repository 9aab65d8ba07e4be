/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_THREAD_H_
#define TORUS_THREAD_H_

#include <pthread.h>
#include <signal.h>


/* Starts a thread that takes none of the application's signals. Returns 0 or
 * an errno. */
static inline int torus_thread_create(pthread_t *thread,
                                      void *(*function)(void *), void *arg,
                                      const char *name)
{
    sigset_t blocked, saved;
    int error;

    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    error = pthread_create(thread, NULL, function, arg);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (error == 0) {
        pthread_setname_np(*thread, name);
    }

    return error;
}

#endif
