name: AutoCache
description: Run a build with AutoCache, and share its results with later jobs.

inputs:
  run:
    description: The commands of the build, for bash, each with `autocache` in front.
    required: true
  working-directory:
    description: The folder in which they run.
    default: .
  signing-key:
    description: The secret key from `autocache keygen`. Only `push` sees it.
    default: ""
  trusted-keys:
    description: The public keys whose results are used, with commas between them.
    default: ""
  remote:
    description: A remote of your own, in place of the folder that GitHub's cache keeps.
    default: ""
  key:
    description: Tells apart the folders of one job's variants, as in a matrix.
    default: default
  max-age:
    description: The age at which an object leaves that folder.
    default: 14d
  max-size:
    description: The size that the folder is pruned to before this job's results are added.
    default: 2GB

runs:
  using: composite
  steps:
    - name: Set AutoCache up
      id: setup
      shell: bash
      env:
        REMOTE: ${{ inputs.remote }}
        TRUSTED_KEYS: ${{ inputs.trusted-keys }}
      run: |
        echo "$RUNNER_TEMP/autocache-programs/bin" >>"$GITHUB_PATH"
        echo "AUTO_CACHE_REMOTE=${REMOTE:-file://$RUNNER_TEMP/autocache-remote}" >>"$GITHUB_ENV"
        if [ -n "$TRUSTED_KEYS" ]; then echo "AUTO_CACHE_TRUSTED_KEYS=${TRUSTED_KEYS//$'\n'/ }" >>"$GITHUB_ENV"; fi
        cd "$GITHUB_ACTION_PATH"
        source=$(find Cargo.lock core host-native -type f -print0 | sort -z | xargs -0 cat | git hash-object --stdin)
        echo "programs=autocache-programs-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$source" >>"$GITHUB_OUTPUT"

    - name: Restore the programs
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/autocache-programs
        key: ${{ steps.setup.outputs.programs }}

    - name: Install the programs
      shell: bash
      run: |
        if command -v autocache && command -v autocache-remote; then exit; fi
        rustup toolchain install 1.95 --profile minimal --no-self-update
        cd "$GITHUB_ACTION_PATH"
        for package in cli remote; do
          cargo +1.95 install --locked --path "host-native/$package" --root "$RUNNER_TEMP/autocache-programs" --target-dir "$RUNNER_TEMP/autocache-build"
        done

    # A saved cache is never updated, so each run has a key of its own and falls back to the newest earlier one.
    - name: Restore the results of earlier jobs
      if: inputs.remote == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/autocache-remote
        key: autocache-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-${{ inputs.key }}--${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: autocache-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-${{ inputs.key }}--

    - name: Pull
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: autocache pull || echo "::warning::AutoCache could not pull, so this build may be slower."

    - name: Build
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: ${{ inputs.run }}

    - name: Remove old results
      if: ${{ !cancelled() && inputs.remote == '' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MAX_AGE: ${{ inputs.max-age }}
        MAX_SIZE: ${{ inputs.max-size }}
      run: autocache prune --remote --older-than "$MAX_AGE" --max-size "$MAX_SIZE"

    - name: Push, and write the summary
      if: ${{ !cancelled() }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SIGNING_KEY: ${{ inputs.signing-key }}
      run: |
        # A pull request from a fork gets no secrets, and an empty key is an error.
        if [ -n "$SIGNING_KEY" ]; then export AUTO_CACHE_SIGNING_KEY="$SIGNING_KEY"; fi
        autocache push || echo "::warning::AutoCache could not push, so the next build may be slower."
        autocache report --markdown >>"$GITHUB_STEP_SUMMARY" || true

    - name: Save the results for later jobs
      if: ${{ !cancelled() && inputs.remote == '' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/autocache-remote
        key: autocache-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-${{ inputs.key }}--${{ github.run_id }}-${{ github.run_attempt }}
