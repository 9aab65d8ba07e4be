/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_IOV_H_
#define TORUS_IOV_H_

#include <string.h>
#include <sys/uio.h>


/* Copies the pieces into a buffer that holds them all, and returns its end. */
static inline char *torus_iov_join(char *to, const struct iovec *iov,
                                   size_t count)
{
    for (; count > 0; --count, ++iov) {
        to = (char *)mempcpy(to, iov->iov_base, iov->iov_len);
    }

    return to;
}

#endif
