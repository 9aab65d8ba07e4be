/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "shared.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>


int torus_shared_create(const char *name, size_t length)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int error;

    if (fd < 0) {
        return -1;
    }

    if ((ftruncate(fd, (off_t)length) != 0) ||
        (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)) {
        error = errno;
        close(fd);
        errno = error;
        return -1;
    }

    return fd;
}

void *torus_shared_map(int fd, void *address, size_t *length_p)
{
    struct stat status;

    if (fstat(fd, &status) != 0) {
        return NULL;
    }

    *length_p = status.st_size;
    address   = mmap(address, status.st_size, PROT_READ | PROT_WRITE,
                     MAP_SHARED | ((address != NULL) ? MAP_FIXED : 0), fd, 0);
    return (address == MAP_FAILED) ? NULL : address;
}
