// One stack of the multi-stack search: the best few candidates, best first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <vector>

namespace slm {

// A move that has been scored. It becomes a node only if it survives.
struct Candidate {
    double score;
    int parent, move;
    bool is_tag;
    int node, row;  // -1 until the node is built, and the constructor asked about it
    // For a leaf, log P(no unary move). The score includes it, since that is all the leaf has left.
    double staying;
};

class Stack {
  public:
    std::vector<Candidate> kept;

    void configure(std::size_t depth, double threshold) {
        depth_ = depth;
        threshold_ = threshold;
    }

    // No candidate with a lower score can enter.
    double bar() const {
        if (kept.empty()) return -std::numeric_limits<double>::infinity();
        return kept.size() == depth_ ? kept.back().score : kept.front().score - threshold_;
    }

    // Of equal scores, the one offered first wins.
    void offer(const Candidate& candidate) {
        if (kept.size() == depth_) {
            if (!(candidate.score > kept.back().score)) return;
            kept.pop_back();
        }
        std::size_t at = kept.size();
        kept.emplace_back();
        for (; at > 0 && kept[at - 1].score < candidate.score; --at) kept[at] = kept[at - 1];
        kept[at] = candidate;
        while (kept.back().score < kept.front().score - threshold_) kept.pop_back();
    }

    // Offers the outcomes [first, end) of one parse, as far as they reach `floor`.
    void offer_all(double score, int parent, const float* logprobs, int first, int end, bool is_tag,
                   double floor) {
        double least = std::max(floor, bar()) - score;
        for (int start = first; start < end; start += SPAN) {
            if (start + SPAN <= end && all_below(logprobs + start, least)) continue;
            for (int move = start; move < std::min(end, start + SPAN); ++move) {
                if (logprobs[move] < least) continue;
                offer({score + logprobs[move], parent, move, is_tag, -1, -1, 0});
                least = std::max(floor, bar()) - score;
            }
        }
    }

  private:
    static constexpr int SPAN = 8;

    // Few moves are likely, so most go by in a pair of vector comparisons.
    static bool all_below(const float* values, float limit) {
        typedef float Quad __attribute__((vector_size(16), aligned(4), may_alias));
        typedef long long Halves __attribute__((vector_size(16)));
        const Quad* quads = reinterpret_cast<const Quad*>(values);
        const Halves below = (Halves)((quads[0] < limit) & (quads[1] < limit));
        return (below[0] & below[1]) == -1;
    }

    std::size_t depth_ = 1;
    double threshold_ = 0;
};

}  // namespace slm
