# Set the variable IMAGE, and the secrets REGISTRY_USER and REGISTRY_PASSWORD, in the repository.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep --line-regexp "appVersion. ${GITHUB_REF_NAME#v}" charts/ontick/Chart.yaml
      - name: Sign in to the registry, for Docker and for Helm
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: printenv REGISTRY_PASSWORD | docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin
      - run: make publish IMAGE="$IMAGE"
      - name: Make a draft release with the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --notes "See CHANGELOG.md."
