/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_SHARED_H_
#define TORUS_SHARED_H_

/*
 * Memory that processes share by descriptor. It has no name in any file
 * system, so it leaves nothing behind and ignores the size of /dev/shm.
 */

#include <stddef.h>

/* Returns a descriptor of that much memory, whose size is sealed so that no
 * process that maps it can fault, or -1 with errno set. */
int torus_shared_create(const char *name, size_t length);

/* Maps all of it, at the address if that is not NULL. Returns NULL with errno
 * set on failure. */
void *torus_shared_map(int fd, void *address, size_t *length_p);

#endif
