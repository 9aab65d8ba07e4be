/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Letters are never lost, and pass only between processes of one user. */

extern "C" {
#include <local/post.h>
}

#include <cinttypes>
#include <functional>
#include <gtest/gtest.h>
#include <random>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static int false_ends; /* Calls of recvmsg that are to report the end */

/* The linker gives these their names. */
extern "C" ssize_t __real_recvmsg(int fd, msghdr *message, int flags);

extern "C" ssize_t __wrap_recvmsg(int fd, msghdr *message, int flags)
{
    if (false_ends == 0) {
        return __real_recvmsg(fd, message, flags);
    }
    --false_ends;
    return 0;
}

namespace {

constexpr uid_t ROOT = 0, NOBODY = 65534;

class post : public testing::Test {
protected:
    void SetUp() override
    {
        ASSERT_EQ(0, torus_post_open(&box, name));
        is_open = true;
    }

    void TearDown() override
    {
        if (is_open) {
            torus_post_close(&box);
        }
    }

    /* Returns 0 if the action held, in a child with that user id. */
    static int as_user(uid_t user, const std::function<bool()> &action)
    {
        const pid_t child = fork();
        int status        = -1;

        if (child == 0) {
            _exit(((setuid(user) == 0) && action()) ? 0 : 1);
        }
        waitpid(child, &status, 0);
        return status;
    }

    /* As torus_post_send would, without its own look at the receiver. */
    bool write_unchecked() const
    {
        const int fd        = socket(AF_UNIX, SOCK_SEQPACKET, 0);
        sockaddr_un address = {AF_UNIX, ""};
        const int length    = snprintf(address.sun_path + 1,
                                       sizeof(address.sun_path) - 1,
                                       "torus/%016" PRIx64 "/%d", name,
                                       TORUS_BELL_LAST);

        return (connect(fd, reinterpret_cast<sockaddr *>(&address),
                        offsetof(sockaddr_un, sun_path) + 1 + length) == 0) &&
               (write(fd, &letter, sizeof(letter)) == sizeof(letter));
    }

    int collect()
    {
        int count = 0;

        torus_post_collect(
                &box,
                [](void *arg, const torus_letter_t *, int) {
                    return ++*static_cast<int *>(arg) > 0;
                },
                &count);
        return count;
    }

    const uint64_t name   = (uint64_t{std::random_device()()} << 32) | getpid();
    torus_letter_t letter = {};
    torus_post_t box      = {};
    bool is_open          = false;
};

class post_between_users : public post {
protected:
    void SetUp() override
    {
        if (as_user(NOBODY, [] { return true; }) != 0) {
            GTEST_SKIP() << "needs root, to be another user";
        }
        post::SetUp();
    }
};

/* As Linux does if the sender writes and closes in the middle of the call. */
TEST_F(post, letter_is_read_after_a_false_end)
{
    ASSERT_EQ(0, torus_post_send(name, &letter, -1));
    false_ends = 1;
    EXPECT_EQ(1, collect());
    EXPECT_EQ(0, false_ends);
}

TEST_F(post_between_users, letter_from_another_user_is_not_read)
{
    ASSERT_EQ(0, as_user(NOBODY, [this] { return write_unchecked(); }));
    EXPECT_EQ(0, collect());
    ASSERT_EQ(0, as_user(ROOT, [this] { return write_unchecked(); }));
    EXPECT_EQ(1, collect());
}

TEST_F(post_between_users, ring_is_not_handed_to_another_user)
{
    const auto send = [this] {
        return torus_post_send(name, &letter, STDIN_FILENO);
    };

    EXPECT_EQ(0, as_user(NOBODY, [&] { return send() == ECONNREFUSED; }));
    EXPECT_EQ(0, as_user(ROOT, [&] { return send() == 0; }));
}

} // namespace
