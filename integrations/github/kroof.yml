# Counts the work of a pull request and of its base, comments with the difference, and fails above 2%.
# Copy it to .github/workflows/, and adapt the runner, the build and the program's command line.
name: kroof
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  instructions:
    # It needs Kokkos, and kroof on its PATH.
    runs-on: ubuntu-latest
    env:
      OMP_NUM_THREADS: 1
      KROOF_ROOFLINE_EXACT: 1
      KROOF_ROOFLINE_SOURCE: instructions
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: before
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: after
          persist-credentials: false

      - name: Build and count both sides
        run: |
          for side in before after; do
            cmake -S $side -B $side/build -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS=-g1
            cmake --build $side/build --parallel 4
            kroof run -c roofline -o profiles/$side -- $side/build/app
          done

      - name: Compare
        run: |
          status=0
          kroof diff --by instructions --fail-above 2 --format markdown profiles/before profiles/after > comment.md || status=$?
          cat comment.md >> "$GITHUB_STEP_SUMMARY"
          exit $status

      # A fork's token cannot comment; its pull requests have the summary alone.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          if [ -s comment.md ]; then
            gh pr comment "$NUMBER" --body-file comment.md
          fi
