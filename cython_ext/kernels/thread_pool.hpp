// Threads that share the tasks of one short job after another. A training step is some thirty jobs
// of well under a millisecond, too fine for Python's threads, so these spin briefly between jobs.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace slm {

typedef void (*Task)(void* job, int task, int worker);

class Workers {
  public:
    explicit Workers(int size) : shares_(size) {
        try {
            for (int worker = 1; worker < size; ++worker)
                threads_.emplace_back([this, worker] { serve(worker); });
        } catch (...) {
            stop();
            throw;
        }
    }

    ~Workers() { stop(); }

    // Returns when every task has run. The caller is worker 0, and takes over the share of any
    // thread that is late, so a busy machine slows a job but never stalls it.
    void run(Task task, void* job, int tasks) {
        const long size = shares_.size();
        task_ = task;
        job_ = job;
        for (long worker = 0; worker < size; ++worker) {
            shares_[worker].next = static_cast<int>(tasks * worker / size);
            shares_[worker].end = static_cast<int>(tasks * (worker + 1) / size);
        }
        open_ = true;
        if (tasks > 1) announce();
        work(0);
        open_ = false;
        for (int spins = 0; inside_ > 0; ++spins) relax(spins);
    }

  private:
    struct alignas(64) Share {
        std::atomic<int> next{0};
        int end = 0;
    };
    static constexpr int BUSY_SPINS = 2000, SPINS_BEFORE_SLEEP = 4000;

    static void relax(int spins) {
        if (spins >= BUSY_SPINS) std::this_thread::yield();
    }

    void announce() {
        ++generation_;
        if (sleepers_ > 0) {
            std::lock_guard<std::mutex> lock(mutex_);
            wake_.notify_all();
        }
    }

    void stop() {
        stopping_ = true;
        announce();
        for (std::thread& thread : threads_) thread.join();
    }

    // Own share first: the same thread then meets the same rows in job after job, in its cache.
    void work(int worker) {
        for (std::size_t offset = 0; offset < shares_.size(); ++offset) {
            Share& share = shares_[(worker + offset) % shares_.size()];
            for (int task; (task = share.next++) < share.end;) task_(job_, task, worker);
        }
    }

    void serve(int worker) {
        for (unsigned seen = 0;;) {
            for (int spins = 0; generation_ == seen && spins < SPINS_BEFORE_SLEEP; ++spins)
                relax(spins);
            if (generation_ == seen) {
                std::unique_lock<std::mutex> lock(mutex_);
                ++sleepers_;
                wake_.wait(lock, [&] { return generation_ != seen; });
                --sleepers_;
            }
            seen = generation_;
            if (stopping_) return;
            ++inside_;
            if (open_) work(worker);
            --inside_;
        }
    }

    std::vector<Share> shares_;
    std::vector<std::thread> threads_;
    Task task_ = nullptr;
    void* job_ = nullptr;
    std::atomic<unsigned> generation_{0};
    std::atomic<int> inside_{0}, sleepers_{0};
    std::atomic<bool> open_{false}, stopping_{false};
    std::mutex mutex_;
    std::condition_variable wake_;
};

}  // namespace slm
