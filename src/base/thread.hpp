#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace baton {

/// Starts a library's thread. It takes no signals, which are for the program's own threads.
template <class Body>
std::thread start_thread(const char* name, Body body) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread thread(std::move(body));
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_setname_np(thread.native_handle(), name);
    return thread;
}

}  // namespace baton
