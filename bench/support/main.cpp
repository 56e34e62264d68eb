// Runs the linked suites under Google Benchmark. A benchmark's name is "<suite>/<group>/<case>".
#include <bench/support/cases.hpp>
#include <bench/support/results.hpp>
#include <bench/support/trial.hpp>

#include <benchmark/benchmark.h>
#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdio>
#include <exception>
#include <fstream>
#include <iterator>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace kronkit::bench {
namespace {

void print_help() {
  std::puts(
      "  --csv=FILE       put the results into FILE, replacing the rows of the same cases\n"
      "  --cases=FILE     run this list instead of the built-in ones; needs --suite if there are several\n"
      "  --suite=NAME     run only this suite\n"
      "  --no-baselines   do not time the baselines\n"
      "  --budget-ms=N    repeat each call for about this long\n"
      "  --plans=N        also time up to N other plans of each product, for bench/fit.py\n"
      "  --plans-to=FILE  append them to FILE");
  benchmark::PrintDefaultHelp();
}

/// Prints a line per case, and at the end each group's geometric mean share of the floor.
class reporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const std::string& name = run.run_name.function_name;
      if (run.counters.empty()) {
        continue;
      }
      const double ms = run.GetAdjustedRealTime();
      const double share = run.counters.at("floor_ms") / ms;
      std::printf("%9.4f ms %4.0f%% of floor %6.2fx baseline  %s\n", ms, 100 * share,
                  run.counters.at("baseline_ms") / ms, name.c_str());
      auto& [log_sum, count] = groups_[name.substr(0, name.rfind('/'))];
      log_sum += std::log(share);
      ++count;
    }
  }

  void Finalize() override {
    for (const auto& [group, total] : groups_) {
      std::printf("%s: %.1f%% of the floor\n", group.c_str(), 100 * std::exp(total.first / total.second));
    }
  }

 private:
  std::map<std::string, std::pair<double, int>> groups_;
};

class session {
 public:
  explicit session(const std::vector<std::string>& arguments) {
    for (const std::string& argument : arguments) {
      const std::string flag = argument.substr(0, argument.find('='));
      const std::string value = argument.substr(argument.find('=') + 1);
      if (flag == "--csv") {
        results_.emplace(value);
      } else if (flag == "--cases") {
        std::ifstream file(value);
        if (!file) {
          throw std::invalid_argument("cannot read " + value);
        }
        cases_.emplace(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
      } else if (flag == "--suite") {
        only_suite_ = value;
      } else if (flag == "--no-baselines") {
        settings_.baselines = false;
      } else if (flag == "--plans") {
        settings_.other_plans = std::stoi(value);
      } else if (flag == "--plans-to") {
        settings_.plans_file = value;
      } else if (flag == "--budget-ms") {
        settings_.budget_ms = std::stod(value);
      } else {
        throw std::invalid_argument("unknown argument " + argument + "; try --help");
      }
    }
  }

  /// Whether any case ran, and none failed.
  bool run() {
    for (const suite* each : suite::all()) {
      if (!only_suite_.empty() && only_suite_ != each->name) {
        continue;
      }
      for (const bench_case& which : parse_cases(each->name, cases_ ? *cases_ : embedded_cases(each->name))) {
        const std::string name = which.suite + '/' + which.group + '/' + which.line;
        const auto body = [this, each, which](benchmark::State& state) { run_case(*each, which, state); };
        benchmark::RegisterBenchmark(name.c_str(), body)->UseManualTime()->Iterations(1)->Unit(benchmark::kMillisecond);
      }
    }
    reporter lines;
    return benchmark::RunSpecifiedBenchmarks(&lines) > 0 && !failed_;
  }

 private:
  static const std::string& gpu_name() {
    static const std::string name = [] {
      cudaDeviceProp card{};
      check_cuda(cudaGetDeviceProperties(&card, 0), "querying the device");
      return std::string(card.name);
    }();
    return name;
  }

  void run_case(const suite& owner, const bench_case& which, benchmark::State& state) {
    try {
      trial bench(settings_, which.group == "small");
      owner.run(which, bench);
      const timings measured = bench.finish();
      while (state.KeepRunning()) {
        state.SetIterationTime(measured.ms / 1e3);
      }
      state.counters["baseline_ms"] = measured.baseline_ms;
      state.counters["floor_ms"] = measured.floor_ms;
      if (results_) {
        results_->record(which, measured, gpu_name());
      }
    } catch (const case_skipped& skip) {
      std::printf("skipped %s: %s\n", which.line.c_str(), skip.what());
      state.SkipWithError(skip.what());
    } catch (const std::exception& error) {
      std::printf("FAILED %s %s: %s\n", which.suite.c_str(), which.line.c_str(), error.what());
      state.SkipWithError(error.what());
      failed_ = true;
    }
    static_cast<void>(std::fflush(stdout));
  }

  run_settings settings_;
  std::optional<results_file> results_;
  std::optional<std::string> cases_;
  std::string only_suite_;
  bool failed_ = false;
};

}  // namespace
}  // namespace kronkit::bench

int main(int argc, char** argv) {
  try {
    benchmark::Initialize(&argc, argv, kronkit::bench::print_help);
    return kronkit::bench::session({argv + 1, argv + argc}).run() ? 0 : 1;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 2;
  }
}
