#include "tests/support/files.hpp"
#include "tests/support/program.hpp"
#include "tests/support/subjects.hpp"

namespace gradrig::test {
namespace {

void expect_error(const Outcome& outcome, int status, const std::string& message) {
  EXPECT_EQ(outcome.status, status) << message;
  EXPECT_THAT(outcome.err, HasSubstr(message));
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  EXPECT_EQ(outcome.out, "");
}

TEST(BadInput, GetsOneLineAndStatusTwo) {
  const Scratch scratch;
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "no command"},
           {"dif", "did you mean diff?"},
           {"run --rank 2", "did you mean --ranks?"},
           {"run --ranks", "--ranks"},
           {"check -hook dgc", "'-hook' is no flag; flags begin with two dashes, as in --hook"},
           {"check -h dgc", "does not take 'dgc'"},
           {"check -- -hook", "'-hook' is no flag"},
           {"check --junit -failfast", "--junit needs a value"},
           {"-hook dgc check", "'-hook' is no flag"},
           {"train -hidden=8", "as in --hidden"},
           {"check --junit --fail-fast", "--junit needs a value, but is followed by '--fail-fast'"},
           {"check --plugin -json", "--plugin needs a value"},
           {"run --out -h", "--out needs a value"},
           {"diff --report= --json", "--report needs a value"},
           {"check --hook qsgd:exchange=all-to-all --seed 7", "cannot use exchange=all-to-all"},
           {"check --hook qsgd --dtype float64", "refuses float64"},
           {"train --data " + scratch.write("t.xlsx", "PK\3\4"), "this is a zip archive"},
           {"run --hook powersdg", "did you mean powersgd?"},
           {"run --hook powersgd:rank=0", "option rank is '0'"},
           {"run --hook torch-powersgd:start_iter=1", "start_powerSGD_iter > 1"},
           {"diff --hook torch-powersgd:start_iter=2", "has no torch-powersgd"},
           {"run --backend gpu", "unknown back end 'gpu'"},
           {"run --backend cuda-emu", "did you mean cuda-emulated?"},
           {"run --hook powersgd,rank=2", "did you mean powersgd?"},
           {"train --label lable", "no column 'lable' (did you mean label?)"},
           {"run --trace " + scratch.write("g.pt", "PK\3\4"), "save gradients with safetensors"},
           {"run --transport nccl", "needs a GPU --backend"},
           {"run --model gpt2 --ranks 16385", "limit of 16,384"},
           {"run --seed -1", "--seed is '-1'"},
           {"run --bucket-cap-mb nan", "--bucket-cap-mb"},
           {"run --bucket-cap-mb 1,5", "a number such as 0.5"},
           {"run --dtype int8", "unknown dtype"},
           {"run --ddp 1.9", "did you mean 1.8?"},
           {"run --schedule fast", "ordered, overlapped"},
           {"run --model resnet81", "did you mean resnet18?"},
           {"run --trace missing.safetensors", "there is no file 'missing.safetensors'"},
           {"run --trace " + scratch.path(), "this is a folder"},
           {"run --trace digits-cnn --model gpt2", "keep one"},
           {"run --trace digits-cnn --ranks 2", "has 4 ranks and 8 iterations"},
           {"run --model " + scratch.write("m.csv", "name,shape\na,x\n"), "m.csv: line 2"},
           {"run --out " + scratch.path("no/such/folder"), "cannot write"},
           {"run --out " + scratch.path(), "not a regular file"},
           {"run --out ''", "cannot write"},
           {"run --model " + scratch.write("in.csv", "name,shape\na,1\n") + " --out " +
                scratch.path("in.csv"),
            "--out would replace"},
           {"run --trace resnet18", "give it as --model"},
           {"run --hook fp16 --hook bf16", "--hook is given more than once"},
           {"run --inf-at 9", "--inf-at names iteration 9, but the run has 8"},
           {"run --nan-at 1/x", "--nan-at has 'x'"},
           {"run --zeros-at 1/0/fc3.bias", "unknown parameter"},
           {"run --unused-at 1", "only with --find-unused-parameters"},
           {"run --no-sync 8", "the trace has 8"},
           {"run --pattern huge", "give a --model"},
           {"check --zeros-at 1/0/w", "needs --model or --trace"},
           {"check --only conservaton", "did you mean conservation?"},
           {"check --only dtype --skip dtype", "leave no property"},
           {"check --cases 0", "--cases is '0'"},
           {"check --ranks 2 --inf-at 0/5", "names rank 5"},
           {"check --hook torch-powersgd:start_iter=1", "start_powerSGD_iter > 1"},
           {"check --junit " + scratch.path("no/such/folder"), "cannot write"},
           {"check --replay-dir " + scratch.write("file", "") + "/below",
            "choose another --replay-dir"},
           {"diff --report " + scratch.path("no/such/folder"), "cannot write"},
           {"diff --junit same --report same", "--report would replace 'same'"},
           {"run --hook mine", "load your own with --plugin"},
           {"run fp16 --hook bf16", "--hook is given more than once"},
           {"run fp16 bf16", "does not take 'bf16'"},
           {"check topk --expect lossless", "--expect is only for FILE.py:FUNCTION, and 'topk'"},
           {"train --kind codec", "--kind is only for FILE.py:FUNCTION, and none is given"},
           {"diff fp16 --against bf16 --no-race-detection", "no effect with --against"},
           {"replay", "file is required"},
           {"replay " + scratch.write("x.json", "[]"),
            "x.json: this is not a whole counterexample"},
           {"repro", "a bug's name or --all"},
           {"repro start-iter", "did you mean start-iter-1?"}}) {
    expect_error(gradrig(arguments), 2, message);
  }
}

TEST(BadInput, PythonCodeIsToldWhatToInstall) {
  const std::string saved =
      GRADRIG_SOURCE_DIR "/tests/released/python/by_bucket-exactness-9f96ee1e.json";
  for (const std::string& arguments : std::vector<std::string>{
           "check hooks.py:f", "check --hook hooks.py", "check fp16 --property mine.py:f",
           "diff fp16 --against hooks.py:f", "run hooks.py:f", "train --hook hooks.py:f",
           "replay " + saved, "confirm " + saved, "sanitize -- true"}) {
    expect_error(gradrig(arguments), 2, "needs gradrig's Python package");
  }
}

TEST(BadInput, ACounterexampleTakesOnlyAHookOfItsOwnLanguage) {
  const std::string released = GRADRIG_SOURCE_DIR "/tests/released/";
  const std::string of_cpp = released + "counterexamples/bug-error-dtype-dtype-2678c3d1.json";
  expect_error(gradrig("replay --hook hooks.py:f " + of_cpp), 2, "is of a C++ hook");
  expect_error(gradrig("confirm " + of_cpp), 2, "use `gradrig replay`");
  expect_error(
      gradrig("replay --hook fp16 " + released + "python/by_bucket-exactness-9f96ee1e.json"), 2,
      "must be FILE.py:FUNCTION");
}

TEST(BadInput, SanitizeNamesAMissingOrOldCompiler) {
  const Scratch scratch;
  const std::string arguments = "sanitize " + scratch.write("empty.cu", "int main() {}");
  expect_error(gradrig(arguments, "PATH=" + scratch.path()), 3, "there is no g++");
  std::filesystem::permissions(scratch.write("g++", "#!/bin/sh\nexit 1\n"),
                               std::filesystem::perms::owner_all);
  expect_error(gradrig(arguments, "PATH=" + scratch.path()), 3, "is older or broken");
}

TEST(BadInput, CudaWithoutAGpuGetsStatusThree) {
  expect_error(gradrig("diff --backend cuda", "CUDA_VISIBLE_DEVICES="), 3,
               "use --backend cuda-emulated");
  EXPECT_EQ(gradrig("diff --json", "CUDA_VISIBLE_DEVICES=").json()["backend"], "cuda-emulated");
}

TEST(Interruption, LeavesNoPartOfAFile) {
  const Scratch scratch;
  const Outcome outcome =
      gradrig("run --model digits-cnn --iterations 20000 --ranks 64 --out " + scratch.path("out"),
              "timeout -s KILL 1");
  EXPECT_EQ(outcome.status, 137);
  EXPECT_EQ(scratch.file_count(), 0);
}

TEST(Interruption, ASearchReportsWhatItHadFound) {
  const Scratch scratch;
  const Outcome outcome =
      gradrig("check --hook bug-error-dtype --cases 1000000000 --json --report " +
                  scratch.path("page") + " --replay-dir " + scratch.path("found"),
              "timeout --preserve-status -s INT 3");
  EXPECT_EQ(outcome.status, 130);
  const nlohmann::json report = outcome.json();
  EXPECT_EQ(report["interrupted"], true);
  EXPECT_EQ(report["verdict"], "fail");
  EXPECT_EQ(gradrig("replay --json " + report["properties"][1]["replay"].get<std::string>())
                .json()["same_failure"],
            true);
  EXPECT_THAT(contents_of(scratch.path("page")), HasSubstr("the search was interrupted"));
}

TEST(Interruption, ASearchThatFoundNothingDoesNotPass) {
  const Outcome outcome =
      gradrig("check --cases 1000000000", "timeout --preserve-status -s TERM 2");
  EXPECT_EQ(outcome.status, 130);
  EXPECT_THAT(outcome.out, HasSubstr("\ninconclusive: no property failed"));
}

TEST(BadInput, AFullDiskLeavesTheOldFile) {
  const Scratch scratch;
  const std::string out = scratch.write("out", "old");
  expect_error(gradrig("run --hook allreduce --out " + out, "ulimit -f 16;"), 3, "cannot write");
  EXPECT_EQ(contents_of(out), "old");
  EXPECT_EQ(scratch.file_count(), 1);
  expect_error(gradrig("list >/dev/full"), 3, "cannot write the output");
}

}  // namespace
}  // namespace gradrig::test
