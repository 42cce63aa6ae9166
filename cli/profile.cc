#include "cli/profile.h"

#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>

#include "src/base/error.h"
#include "weft.hpp"

namespace weft::cli {
namespace {

void Accumulate(const weft_node_info& part, weft_node_info& sum) {
  sum.tasks = std::max(sum.tasks, part.tasks);
  sum.nanoseconds += part.nanoseconds;
  sum.idle_nanoseconds += part.idle_nanoseconds;
  sum.operations += part.operations;
  sum.bytes += part.bytes;
}

struct Row {
  std::string label;
  size_t nodes = 0;
  weft_node_info sum{};

  void Add(const weft_node_info& node) {
    ++nodes;
    Accumulate(node, sum);
  }
};

// Leaves out the tier, which all nodes have in common.
std::string KindOf(const weft_node_info& node) {
  const std::string_view kernels = node.kernels;
  return Concat(node.name, kernels.substr(std::min(kernels.find(' '), kernels.size())));
}

std::vector<Row> RowForEachNode(const std::vector<weft_node_info>& nodes) {
  std::vector<Row> rows;
  rows.reserve(nodes.size());
  for (const weft_node_info& node : nodes) {
    rows.push_back({Concat(rows.size(), " ", KindOf(node)), 1, node});
  }
  return rows;
}

std::vector<Row> RowForEachKind(const std::vector<weft_node_info>& nodes) {
  std::vector<Row> rows;
  for (const weft_node_info& node : nodes) {
    const std::string kind = KindOf(node);
    const auto row = std::ranges::find(rows, kind, &Row::label);
    (row != rows.end() ? *row : rows.emplace_back(Row{kind})).Add(node);
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Row& row) { return row.sum.nanoseconds; });
  return rows;
}

}  // namespace

Profile::Profile(weft_llm_model_t model) {
  ThrowIfFailed(weft_llm_get_runtime(model, &runtime_));
  weft_runtime_info info{};
  ThrowIfFailed(weft_get_runtime_info(runtime_, &info));
  nodes_.resize(info.num_nodes);
}

void Profile::Start() { ThrowIfFailed(weft_reset_runtime_profile(runtime_)); }

void Profile::Stop(size_t calls, double seconds) {
  for (size_t index = 0; index < nodes_.size(); ++index) {
    weft_node_info node{};
    ThrowIfFailed(weft_get_node_info(runtime_, index, &node));
    Accumulate(nodes_[index], node);
    nodes_[index] = node;
  }
  calls_ += calls;
  seconds_ += seconds;
}

void Profile::Print(const char* title, bool each_node) const {
  std::vector<Row> rows = each_node ? RowForEachNode(nodes_) : RowForEachKind(nodes_);
  Row all = {"all nodes"};
  for (const weft_node_info& node : nodes_) all.Add(node);
  rows.push_back(all);

  const double total = seconds_ * 1e9;
  const auto milliseconds = [&](auto nanoseconds) {
    return static_cast<double>(nanoseconds) / 1e6 / static_cast<double>(calls_);
  };
  std::printf("\n%s: %.3f ms for each call, %.3f ms of that outside the nodes\n", title,
              milliseconds(total), milliseconds(total) - milliseconds(all.sum.nanoseconds));
  std::printf("%10s %6s %10s %8s %7s %6s %6s  %s\n", "ms", "share", "waiting ms", "Gop/s", "GB/s",
              "nodes", "tasks", "node");
  for (const auto& [label, nodes, sum] : rows) {
    const double nanoseconds = std::max(1.0, static_cast<double>(sum.nanoseconds));
    std::printf("%10.3f %5.1f%% %10.3f %8.1f %7.1f %6zu %6zu  %s\n", milliseconds(sum.nanoseconds),
                100 * nanoseconds / total, milliseconds(sum.idle_nanoseconds),
                static_cast<double>(sum.operations) / nanoseconds,
                static_cast<double>(sum.bytes) / nanoseconds, nodes, sum.tasks, label.c_str());
  }
}

}  // namespace weft::cli
