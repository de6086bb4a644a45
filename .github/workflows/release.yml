# Builds and tests both editions on each platform. A tag such as v0.1.0 also makes a release.
# docs/installing.md lists the secrets for signing; without them the programs are unsigned.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 80
    # A build runs on its own C library or a newer one, so this is the oldest system that we support.
    container:
      image: python:3.14-bookworm
      # For the tests' sandbox.
      options: --privileged
    steps:
      - uses: actions/checkout@v5
      - run: |
          git config --global --add safe.directory '*'
          apt-get update
          xargs apt-get install -y --no-install-recommends < packaging/linux/packages.txt
      - run: python packaging/build.py
      - run: python packaging/check.py
      - run: python packaging/build.py --full
      - run: python packaging/check.py program --full
      - uses: actions/upload-artifact@v6
        with:
          name: linux
          path: dist/*

  windows:
    runs-on: windows-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Find Inno Setup and signtool, and import any certificate
        id: certificate
        shell: pwsh
        env:
          CERTIFICATE: ${{ secrets.WINDOWS_CERTIFICATE }}
          PASSWORD: ${{ secrets.WINDOWS_CERTIFICATE_PASSWORD }}
        run: |
          choco install innosetup --yes --no-progress
          $programs = ${env:ProgramFiles(x86)}
          $signtool = Get-Item "$programs\Windows Kits\10\bin\*\x64\signtool.exe" | Select-Object -Last 1
          "$programs\Inno Setup 6", $signtool.DirectoryName >> $env:GITHUB_PATH
          if ($env:CERTIFICATE) {
            $file = "$env:RUNNER_TEMP\certificate.pfx"
            [IO.File]::WriteAllBytes($file, [Convert]::FromBase64String($env:CERTIFICATE))
            $password = ConvertTo-SecureString $env:PASSWORD -AsPlainText -Force
            $imported = Import-PfxCertificate $file Cert:\CurrentUser\My -Password $password
            Remove-Item $file
            "thumbprint=$(($imported | Where-Object HasPrivateKey).Thumbprint)" >> $env:GITHUB_OUTPUT
          }
      - run: python packaging/build.py --installer --sign="$THUMBPRINT"
        env:
          THUMBPRINT: ${{ steps.certificate.outputs.thumbprint }}
      - run: python packaging/check.py
      - name: Test the installer
        shell: pwsh
        run: |
          Start-Process (Get-Item dist\*-setup.exe) '/VERYSILENT /SUPPRESSMSGBOXES' -Wait
          Get-Item HKCU:\Software\Classes\.tsa, HKCU:\Software\Classes\.tsapack
          & "$env:LOCALAPPDATA\Programs\TSA Desktop\tsa.exe" --version
      - run: python packaging/build.py --full --installer --sign="$THUMBPRINT"
        env:
          THUMBPRINT: ${{ steps.certificate.outputs.thumbprint }}
      - run: python packaging/check.py program --full
      - uses: actions/upload-artifact@v6
        with:
          name: windows
          path: dist/*

  macos:
    runs-on: macos-latest
    timeout-minutes: 180
    env:
      IDENTITY: ${{ secrets.MACOS_IDENTITY }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Import the certificate
        if: env.IDENTITY != ''
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_TEAM_ID: ${{ secrets.APPLE_TEAM_ID }}
          APPLE_PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
        run: |
          keychain="$RUNNER_TEMP/signing.keychain-db" key=$(uuidgen)
          security create-keychain -p "$key" "$keychain"
          security set-keychain-settings -t 7200 "$keychain"
          security unlock-keychain -p "$key" "$keychain"
          security list-keychains -d user -s "$keychain" login.keychain
          base64 --decode <<< "$CERTIFICATE" > "$RUNNER_TEMP/certificate.p12"
          security import "$RUNNER_TEMP/certificate.p12" -k "$keychain" -P "$PASSWORD" -T /usr/bin/codesign
          rm "$RUNNER_TEMP/certificate.p12"
          security set-key-partition-list -S apple-tool:,apple: -k "$key" "$keychain" > /dev/null
          xcrun notarytool store-credentials release \
            --apple-id "$APPLE_ID" --team-id "$APPLE_TEAM_ID" --password "$APPLE_PASSWORD"
      # XGBoost needs it, and the build bundles it.
      - run: brew install libomp
      - run: python packaging/build.py --sign="$IDENTITY" --notarize="${IDENTITY:+release}"
      - run: python packaging/check.py
      - run: python packaging/build.py --full --sign="$IDENTITY" --notarize="${IDENTITY:+release}"
      - run: python packaging/check.py program --full
      - uses: actions/upload-artifact@v6
        with:
          name: macos
          path: dist/*

  release:
    if: github.ref_type == 'tag'
    needs: [linux, windows, macos]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --title "TSA Desktop $GITHUB_REF_NAME" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
